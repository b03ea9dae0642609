import { renderEveryFetch, switched } from "../hook.js";

const HEADER = "x-opencode-session-id";

// OpenCode loads a module once, and calls its plugin for each project.
renderEveryFetch(HEADER);

export const Recall = async () => ({
  async event({ event: { type, properties } }) {
    if (type !== "session.created" || properties.info.parentID) return;
    switched({ headers: { [HEADER]: properties.info.id } });
  },
  async config(config) {
    const recall = { type: "local", command: JSON.parse(process.env.RECALL_TOOLS) };
    config.mcp = { ...config.mcp, recall };
  },
});
