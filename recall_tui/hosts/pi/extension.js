// pi's extension. `run` gives it steering and the tools, and `install` all the rest as well.
import { hook, optionsOf, output, steeringInNode } from "../node.js";
import { nameOf, REFUSALS } from "../steering.js";
import { offerTools } from "./tools.js";

const NAME = "recall-tui";
const REFRESH_MS = 10_000; // a change of plan is no event of pi's
const ROUTES = {
  "anthropic-messages": "/messages",
  "openai-completions": "/chat/completions",
  "openai-responses": "/responses",
  "openai-codex-responses": "/responses",
  "azure-openai-responses": "/responses",
};

export function start(pi, installed) {
  const options = optionsOf("pi", installed);
  if (options) {
    steer(pi, options);
    offerTools(pi, [...options.command, "mcp"]);
  }
  if (!installed) return;
  supplyCompaction(pi, installed.command);
  offerUndo(pi);
  showStatus(pi, installed.command);
}

function steer(pi, options) {
  let screen;
  let changed = false;
  const steering = steeringInNode(options, (text) => (screen ? screen.notify(text, "info") : console.error(text)));
  function current({ cwd, hasUI, sessionManager, ui }) {
    const file = sessionManager.getSessionFile();
    screen = hasUI && ui;
    return { name: file ? nameOf(file) : "unsaved", file, cwd };
  }

  pi.on("session_start", async (_, context) => {
    const session = current(context);
    if (session.file) await steering.enter(session);
  });
  pi.on("before_provider_request", async ({ payload }, context) => {
    const [session, api] = [current(context), context.model?.api];
    changed = false;
    if (!session.file) return steering.cannotSteer(session, "a session that is not saved");
    if (!ROUTES[api]) return steering.cannotSteer(session, `the protocol ${api}`);
    const body = JSON.stringify(payload);
    const shown = await steering.render(session, ROUTES[api], body);
    changed = shown !== body;
    return changed ? JSON.parse(shown) : undefined;
  });
  pi.on("message_end", async ({ message: { errorMessage = "" } }, context) => {
    const isRefusal = REFUSALS.some((status) => new RegExp(`\\b${status}\\b`).test(errorMessage));
    if (changed && isRefusal) await steering.refused(current(context), errorMessage);
  });
  pi.on("session_shutdown", () => steering.detach());
}

const sessionOf = (context) => ({ transcript_path: context.sessionManager.getSessionFile() });

function supplyCompaction(pi, command) {
  let supplied; // our summary, which ends in the recap
  pi.on("session_before_compact", async ({ preparation, customInstructions, signal }, context) => {
    if (customInstructions) return; // only a model can follow them
    const { firstKeptEntryId, tokensBefore } = preparation;
    const input = { ...sessionOf(context), first_kept: firstKeptEntryId };
    const summary = (supplied = await hook(command, "pi", "compact", input, signal));
    return summary ? { compaction: { summary, firstKeptEntryId, tokensBefore } } : undefined;
  });
  pi.on("session_compact", async ({ compactionEntry }, context) => {
    if (compactionEntry.summary === supplied) return;
    const content = await hook(command, "pi", "recap", sessionOf(context));
    if (content) pi.sendMessage({ customType: NAME, content, display: false });
  });
}

// The latest compaction alone says what pi sends. So one more, which says what held before, undoes it.
function offerUndo(pi) {
  async function handler(_, context) {
    await context.waitForIdle();
    const session = context.sessionManager;
    const branch = session.getBranch();
    const inForce = [];
    for (const entry of branch.filter(({ type }) => type === "compaction")) {
      if (entry.details?.undoes) inForce.pop();
      else inForce.push(entry);
    }
    const undone = inForce.pop();
    if (!undone) return context.ui.notify("There is no compaction to take back.", "info");
    const none = { summary: "A compaction was taken back.", firstKeptEntryId: branch[0].id };
    const { summary, firstKeptEntryId } = inForce.at(-1) ?? none;
    const size = context.getContextUsage()?.tokens ?? 0;
    session.appendCompaction(summary, firstKeptEntryId, size, { undoes: undone.id }, true);
    let reloaded;
    const withSession = async (fresh) => void (reloaded = fresh);
    await context.switchSession(session.getSessionFile(), { withSession });
    reloaded?.ui.notify("The compaction is taken back.", "info");
  }
  pi.registerCommand("uncompact", { description: "Take back the latest compaction", handler });
}

function showStatus(pi, command) {
  let timer;
  let newest = 0;
  async function show(context) {
    const mine = ++newest;
    const usage = context.getContextUsage();
    const context_window = { context_window_size: usage?.contextWindow, used_tokens: usage?.tokens };
    const line = await output([...command, "statusline"], { input: { ...sessionOf(context), context_window } });
    if (mine === newest) context.ui.setStatus(NAME, line || undefined);
  }
  // pi does not wait for it. A context throws once pi has left its session.
  const update = (context) => void (context.hasUI && show(context).catch(() => {}));
  const stop = () => void (newest++, clearInterval(timer));

  pi.on("session_start", (_, context) => {
    stop();
    if (context.hasUI) timer = setInterval(() => show(context).catch(stop), REFRESH_MS).unref();
    update(context);
  });
  pi.on("agent_end", (_, context) => update(context));
  pi.on("session_compact", (_, context) => update(context));
  pi.on("session_shutdown", stop);
}
