// Claude Code's mod. `mod.py` joins it to what it imports, and defines `installed`.
import { nameOf, optionsFor, steering } from "../steering.js";

const MODEL_REQUEST = /\/messages(\/count_tokens)?$/;
const OTHER_PROTOCOL = /\/invoke(-with-response-stream)?$|[rR]awPredict$/;
const GUARDED =
  "here: your organisation keeps mods from Claude Code's requests. Restores are appended; " +
  "what you hide waits for `recall-tui write SESSION` or `recall-tui run -- claude`";
const CLOUD = "Claude Code on a cloud provider. What you hide waits for `recall-tui write SESSION`";

let steered; // a promise of the one `steering`, or of null
let hasSeenRequest = false;

async function begin($) {
  const ofRun = await $.env.get("RECALL_EXTENSION");
  const options = optionsFor("claude", installed, ofRun, await $.env.get("RECALL_HOME"));
  if (!options) return null;
  const pid = Number((await $.process.hookEnv()).CLAUDE_PID);
  const io = {
    read: (path) => $.fs.read(path),
    write: (path, text) => $.fs.write(path, text),
    remove: (path) => $.fs.remove(path),
    list: async (path) => (await $.fs.list(path)).map(({ name }) => name),
    pid: () => pid,
    output: (words, { env, ms }) =>
      $.process.run(words, { env, timeoutMs: ms }).then(({ stdout }) => stdout.trim(), () => ""),
    post: (socketPath, path, body, timeoutMs) =>
      $.http.fetch(`http://localhost${path}`, { method: "POST", body, socketPath, timeoutMs }),
    say: (text) => $.ui.log(text),
  };
  return steering(io, options);
}

async function sessionOf($, agent) {
  const [{ transcriptPath: file }, cwd] = await Promise.all([$.session.info(), $.session.root()]);
  if (!file) return null;
  if (!agent) return { name: nameOf(file), file, cwd };
  return { name: `agent-${agent}`, id: `agent-${agent}`, cwd, isSubagent: true };
}

export function register(on) {
  // An organisation's guard keeps this event from us too, so a guarded session is never attached.
  on("classic.SessionStart", async ($, e, next) => {
    const [steering, file] = [await (steered ??= begin($)), e.transcript_path];
    if (file && !e.agent_id) await steering?.enter({ name: nameOf(file), file, cwd: e.cwd });
    return next(e);
  });

  on("http.fetch", async ($, e, next) => {
    const { body, headers = {} } = e.init ?? {};
    if (next.origin.plugin !== "engine" || typeof body !== "string") return next(e);
    const route = new URL(e.url).pathname;
    if (!MODEL_REQUEST.test(route) && !OTHER_PROTOCOL.test(route)) return next(e);
    hasSeenRequest = true;
    const steering = await (steered ??= begin($));
    const session = steering && (await sessionOf($, headers["x-claude-code-agent-id"]));
    if (!session) return next(e);
    // A signed request no longer verifies once it is changed.
    if (OTHER_PROTOCOL.test(route) || "x-amz-date" in headers) {
      await steering.cannotSteer(session, CLOUD);
      return next(e);
    }
    const deliver = (shown) => next(shown === body ? e : { ...e, init: { ...e.init, body: shown } });
    const answerOf = ({ value }) => ({ status: value?.status, text: () => "(a mod is not shown the cause)" });
    return steering.send(session, route, body, deliver, answerOf);
  });

  on("turn.complete", async ($, e, next) => {
    if (e.reason === "answer" && e.usage && !hasSeenRequest) {
      const [steering, session] = [await (steered ??= begin($)), await sessionOf($)];
      if (session) await steering?.cannotSteer(session, GUARDED);
    }
    return next(e);
  });

  on("session.end", async ($, e, next) => {
    await (await steered)?.detach();
    return next(e);
  });
}
