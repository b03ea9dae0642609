import { renderEveryFetch } from "../hook.js";

export const name = "recall-tui";

export function apply(context) {
  context.effect(() => renderEveryFetch("x-deepseek-harness-session-id"));
}
