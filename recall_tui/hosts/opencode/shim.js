// The plugin for one `run`.
import { start } from "./plugin.js";

export const Recall = async (host) => start(host);
