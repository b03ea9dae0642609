import { refused, rendered, switched } from "../hook.js";
import { offerTools } from "./tools.js";

const ROUTES = {
  "anthropic-messages": "/messages",
  "openai-completions": "/chat/completions",
  "openai-responses": "/responses",
  "openai-codex-responses": "/responses",
  "azure-openai-responses": "/responses",
};

export default function (pi) {
  offerTools(pi, JSON.parse(process.env.RECALL_TOOLS));
  pi.on("session_start", (_, { sessionManager }) => switched({ file: sessionManager.getSessionFile() }));
  let changed = false;
  const warned = new Set();
  pi.on("before_provider_request", async ({ payload }, { hasUI, model, sessionManager, signal, ui }) => {
    const route = ROUTES[model?.api] ?? "/unknown";
    const file = sessionManager.getSessionFile();
    const cause = !file ? "a session that is not saved" : route === "/unknown" && `the protocol ${model?.api}`;
    if (cause && !warned.has(cause)) {
      warned.add(cause);
      const warning = `recall-tui cannot steer ${cause}: requests go out unchanged`;
      if (hasUI) ui.notify(warning, "warning");
      else console.error(warning);
    }
    const body = file && (await rendered(route, JSON.stringify(payload), { file, signal }));
    changed = Boolean(body);
    return body ? JSON.parse(body) : undefined;
  });
  pi.on("message_end", async ({ message }, { sessionManager }) => {
    if (!changed || message.stopReason !== "error") return;
    await refused(message.errorMessage ?? "", { file: sessionManager.getSessionFile() });
  });
}
