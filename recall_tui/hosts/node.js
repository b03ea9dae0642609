// How an extension in Node or Bun reaches recall-tui.
import { execFile } from "node:child_process";
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { connect } from "node:net";

import { optionsFor, steering } from "./steering.js";

const ROUTE = /\/(messages|chat\/completions|responses)(\/\w+)?$/;

// What a command prints. A failure or a long wait gives "", never an error.
export function output([program, ...words], { input = {}, signal, env, ms = 30_000 }) {
  const limits = { timeout: ms, killSignal: "SIGKILL", maxBuffer: 1 << 24, signal };
  return new Promise((answer) => {
    const done = (error, text) => answer(error ? "" : text.trim());
    const child = execFile(program, words, { ...limits, env: { ...process.env, ...env } }, done);
    child.stdin.on("error", () => {}).end(JSON.stringify(input));
  }).catch(() => "");
}

// The text that `recall-tui hook` has for this event.
export async function hook(command, host, event, input, signal) {
  const answer = await output([...command, "hook", host, event, "--json"], { input, signal });
  try {
    return JSON.parse(answer).text;
  } catch {
    return "";
  }
}

// HTTP is written by hand, since a host may send whatever its own client sends to a web proxy.
function post(socket, path, body, ms) {
  return new Promise((answer, fail) => {
    const [chunks, bytes, connection] = [[], Buffer.from(body), connect(socket)];
    connection.setTimeout(ms, () => connection.destroy(new Error("no answer")));
    connection.on("error", fail).on("data", (chunk) => chunks.push(chunk));
    connection.on("end", () => {
      const reply = Buffer.concat(chunks);
      const end = reply.indexOf("\r\n\r\n");
      if (end < 0) return fail(new Error("no answer"));
      const [first, ...lines] = reply.toString("latin1", 0, end).split("\r\n");
      const headers = Object.fromEntries(lines.map((line) => line.split(": ")));
      answer({ status: Number(first.split(" ")[1]), headers, text: reply.toString("utf8", end + 4) });
    });
    connection.write(`POST ${path} HTTP/1.0\r\nContent-Length: ${bytes.length}\r\n\r\n`);
    connection.write(bytes);
  });
}

export const optionsOf = (host, installed) =>
  optionsFor(host, installed, process.env.RECALL_EXTENSION, process.env.RECALL_HOME);

// `say` shows a line on the host's screen.
export function steeringInNode(options, say) {
  const io = {
    read: (path) => readFile(path, "utf8"),
    write: (path, text) => writeFile(path, text, { mode: 0o600 }),
    remove: rm,
    list: readdir,
    pid: () => process.pid,
    output,
    post,
    say,
  };
  return steering(io, options);
}

// For a host with no hook on the finished request: those with this header name their session in it.
// `folders` has the sessions' projects, by id. Gives a function that ends it.
export function steerFetch(steering, header, folders = new Map()) {
  const next = globalThis.fetch;
  async function steered(url, options) {
    const headers = new Headers(options?.headers);
    const id = headers.get(header);
    if (!id || typeof options.body !== "string") return next(url, options);
    const session = { name: id, id, cwd: folders.get(id) };
    const route = new URL(url.url ?? url).pathname;
    if (!ROUTE.test(route) || headers.has("x-amz-date")) {
      await steering.cannotSteer(session, "this provider's protocol");
      return next(url, options);
    }
    headers.delete("content-length");
    const deliver = (body) => next(url, body === options.body ? options : { ...options, headers, body });
    const answerOf = (reply) => ({ status: reply.status, text: () => reply.clone().text() });
    return steering.send(session, route, options.body, deliver, answerOf);
  }
  globalThis.fetch = Object.assign(steered, next);
  return () => void (globalThis.fetch = next);
}
