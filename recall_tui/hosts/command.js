// Runs recall-tui for an installed extension. A failure or a long wait gives "", never an error.
import { execFile } from "node:child_process";

const LIMITS = { timeout: 30_000, killSignal: "SIGKILL", maxBuffer: 1 << 24 };

export function output([program, ...words], input, signal) {
  return new Promise((answer) => {
    const done = (error, text) => answer(error ? "" : text.trim());
    const child = execFile(program, words, { ...LIMITS, signal }, done);
    child.stdin.on("error", () => {}).end(JSON.stringify(input));
  }).catch(() => "");
}

// The text that `recall-tui hook` has for this event.
export async function hook(command, host, event, input, signal) {
  const answer = await output([...command, "hook", host, event, "--json"], input, signal);
  try {
    return JSON.parse(answer).text;
  } catch {
    return "";
  }
}
