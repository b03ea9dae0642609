// The plugin for OpenCode's server. `run` gives it steering and the tools, and `install` the
// compaction as well.
import { hook, optionsOf, steerFetch, steeringInNode } from "../node.js";

// OpenCode always asks a model for the summary. With ours at hand, that call is made next to free.
const SHORTEST_PROMPT = 'Answer with the one word "Done".';

let steering; // OpenCode loads a module once, and calls its plugin for each project
const folders = new Map(); // by session
const parents = new Map(); // likewise
const asked = new Map(); // the session of each request for permission that has no answer yet
let noted = Promise.resolve();

export function start({ client, directory }, installed) {
  const options = optionsOf("opencode", installed);
  if (options && !steering) {
    const say = (message) => client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
    steering = steeringInNode(options, say);
    steerFetch(steering, "x-opencode-session-id", folders);
    steering.begin();
  }
  const steered = options && {
    async config(config) {
      config.mcp = { ...config.mcp, recall: { type: "local", command: [...options.command, "mcp"] } };
      if (installed) allow(config, installed.readingTools);
    },
    async "chat.params"({ sessionID }) {
      folders.set(sessionID, directory);
    },
    async event({ event: { type, properties } }) {
      await notePermissions(type, properties);
      if (type !== "session.created" || properties.info.parentID) return;
      await steering.enter({ name: properties.info.id, id: properties.info.id, cwd: directory });
    },
  };
  return { ...steered, ...(installed && compactionHooks(installed.command)) };
}

// A subagent's request is shown on its parent's screen, so both wait for it.
function notePermissions(type, { sessionID, id, requestID, info } = {}) {
  if (type === "session.created") parents.set(info.id, info.parentID);
  const before = asked.size;
  if (type === "permission.asked") asked.set(id, sessionID);
  if (type === "permission.replied") asked.delete(requestID);
  if (type === "session.idle") asked.forEach((asker, request) => asker === sessionID && asked.delete(request));
  if (asked.size === before) return;
  for (const name of [sessionID, parents.get(sessionID)].filter(Boolean)) {
    const waits = [...asked.values()].some((asker) => asker === name || parents.get(asker) === name);
    noted = noted.then(() => steering.setAsking(name, waits)); // one after the other
  }
  return noted;
}

function compactionHooks(command) {
  const ask = (event, input) => hook(command, "opencode", event, input);
  let starting; // a compaction whose messages are about to be shown to us
  const compactions = new Map(); // by session, what to make of the model's summary

  return {
    async "experimental.session.compacting"({ sessionID }, request) {
      starting = { sessionID, request };
    },
    // This comes before every call of the model: for a compaction, with the messages that will go.
    async "experimental.chat.messages.transform"(_, { messages }) {
      const compaction = starting;
      const last = messages.at(-1)?.info;
      starting = undefined;
      compactions.delete(last?.sessionID);
      if (!compaction || compaction.sessionID !== last?.sessionID) return;
      const session_id = last.sessionID;
      const compacted = messages.map(({ info }) => info.id);
      const summary = await ask("compact", { session_id, compacted });
      compactions.set(session_id, { summary, recap: summary ? "" : await ask("recap", { session_id }) });
      if (summary) {
        compaction.request.prompt = SHORTEST_PROMPT;
        messages.length = 0;
      }
    },
    async "experimental.text.complete"({ sessionID }, reply) {
      const { summary, recap } = compactions.get(sessionID) ?? {};
      compactions.delete(sessionID);
      if (summary) reply.text = summary;
      else if (recap) reply.text += `\n\n${recap}`;
    },
  };
}

// Only where every tool would ask, and the user has no rule for ours.
function allow(config, tools) {
  const rules = typeof config.permission === "string" ? { "*": config.permission } : config.permission;
  if (rules?.["*"] !== "ask" || Object.keys(rules).some((name) => name.startsWith("recall"))) return;
  config.permission = { ...rules, ...Object.fromEntries(tools.map((t) => [`recall_${t}`, "allow"])) };
}
