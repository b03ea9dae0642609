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
  pi.on("before_provider_request", async ({ payload }, { model, sessionManager, signal }) => {
    const route = ROUTES[model?.api];
    const file = sessionManager.getSessionFile();
    const body = route && file && (await rendered(route, JSON.stringify(payload), { file, signal }));
    changed = Boolean(body);
    return body ? JSON.parse(body) : undefined;
  });
  pi.on("message_end", async ({ message }, { sessionManager }) => {
    if (!changed || message.stopReason !== "error") return;
    await refused(message.errorMessage ?? "", { file: sessionManager.getSessionFile() });
  });
}
