import { renderEveryFetch } from "../hook.js";

// OpenCode loads a module once, and calls its plugin for each project.
renderEveryFetch("x-opencode-session-id");

export const Recall = async () => ({
  async config(config) {
    const recall = { type: "local", command: JSON.parse(process.env.RECALL_TOOLS) };
    config.mcp = { ...config.mcp, recall };
  },
});
