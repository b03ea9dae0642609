// What `recall-tui install opencode` gives OpenCode's screen: a status line under the session.
import { createElement, insert, setProp } from "@opentui/solid";
import { createEffect, createSignal } from "solid-js";

import { output } from "../command.js";

async function tui(api, { command }) {
  const [line, setLine] = createSignal("");
  const shown = () => api.route.current.params?.sessionID;
  let newest = 0;

  async function update() {
    const [mine, session_id] = [++newest, shown()];
    const text = session_id ? await output([...command, "statusline"], { session_id }) : "";
    if (mine === newest) setLine(text);
  }
  api.event.on("session.idle", ({ properties }) => properties.sessionID === shown() && update());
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
