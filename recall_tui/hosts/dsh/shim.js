// The plugin for one `run`.
import { optionsOf, steerFetch, steeringInNode } from "../node.js";

export const name = "recall-tui";

export function apply(context) {
  const steering = steeringInNode(optionsOf("dsh"), console.error);
  context.effect(() => steerFetch(steering, "x-deepseek-harness-session-id"));
}
