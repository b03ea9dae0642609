// What `recall-tui install pi` gives pi: the tools, the compaction, the recap and the status line.
import { hook, output } from "../command.js";
import { offerTools } from "./tools.js";

const NAME = "recall-tui";
const REFRESH_MS = 10_000; // a change of plan is no event of pi's

export function start(pi, { command }) {
  // Under `recall-tui run` the tools are there already.
  if (!process.env.RECALL_HOOK) offerTools(pi, [...command, "mcp"]);
  supplyCompaction(pi, command);
  offerUndo(pi);
  showStatus(pi, command);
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
    const line = await output([...command, "statusline"], { ...sessionOf(context), context_window });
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
