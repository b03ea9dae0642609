// What `recall-tui install opencode` gives OpenCode's screen: a status line under the session.
import { createElement, insert, setProp } from "@opentui/solid";
import { createEffect, createSignal } from "solid-js";

import { output } from "../node.js";

async function tui(api, { command }) {
  const [line, setLine] = createSignal("");
  const shown = () => api.route.current.params?.sessionID;
  let newest = 0;

  function windowOf(session) {
    const reply = api.state.session.messages(session).findLast(({ role }) => role === "assistant");
    const provider = api.state.provider.find(({ id }) => id === reply?.providerID);
    return provider?.models[reply.modelID]?.limit.context;
  }
  async function update() {
    const [mine, session_id] = [++newest, shown()];
    await null; // what follows is no reason for an effect to run again
    const input = session_id && { session_id, context_window: { context_window_size: windowOf(session_id) } };
    const text = input ? await output([...command, "statusline"], { input }) : "";
    if (mine === newest) setLine(text);
  }
  api.event.on("session.idle", ({ properties }) => properties.sessionID === shown() && update());
  let undoneFrom;
  api.event.on("session.updated", ({ properties: { info } }) => {
    if (info.id !== shown() || info.revert?.messageID === undoneFrom) return;
    undoneFrom = info.revert?.messageID;
    update();
  });
  api.slots.register({
    slots: {
      app_bottom() {
        createEffect(() => (setLine(""), void update())); // runs again when the route changes
        const text = createElement("text");
        setProp(text, "marginLeft", 2);
        createEffect(() => setProp(text, "fg", api.theme.current.textMuted));
        createEffect(() => setProp(text, "visible", Boolean(line())));
        insert(text, line);
        return text;
      },
    },
  });
}

export default { id: "recall-tui", tui };
