// What `recall-tui install pi` gives pi: the tools, the compaction, the recap and the status line.
import { hook, output } from "../command.js";
import { offerTools } from "./tools.js";

const NAME = "recall-tui";
const REFRESH_MS = 10_000; // a change of plan is no event of pi's

export function start(pi, { command }) {
  // Under `recall-tui run` the tools are there already.
  if (!process.env.RECALL_HOOK) offerTools(pi, [...command, "mcp"]);
  supplyCompaction(pi, command);
  showStatus(pi, command);
}

const sessionOf = (context) => ({ transcript_path: context.sessionManager.getSessionFile() });

function supplyCompaction(pi, command) {
  pi.on("session_before_compact", async ({ preparation, customInstructions, signal }, context) => {
    if (customInstructions) return; // only a model can follow them
    const { firstKeptEntryId, tokensBefore } = preparation;
    const input = { ...sessionOf(context), first_kept: firstKeptEntryId };
    const summary = await hook(command, "pi", "compact", input, signal);
    return summary ? { compaction: { summary, firstKeptEntryId, tokensBefore } } : undefined;
  });
  pi.on("session_compact", async (_, context) => {
    const content = await hook(command, "pi", "recap", { ...sessionOf(context), recorded: true });
    if (content) pi.sendMessage({ customType: NAME, content, display: false });
  });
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
