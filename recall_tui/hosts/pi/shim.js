// The extension for one `run`.
import { start } from "./extension.js";

export default (pi) => start(pi);
