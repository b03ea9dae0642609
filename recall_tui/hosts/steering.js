// What the extensions of all hosts share: whether a request needs recall-tui, having the local
// service render it, and a valid request if that fails. It imports nothing, since Claude Code's
// mods have no Node. `io` is the host's way to files, processes, the socket and the screen.
//
// A session is { name, cwd, file or id, isSubagent }. `store/extensions.py` describes the files.

const RENDER_MS = 20_000;
const FIRST_MS = 60_000; // a session has to be read first, which may take a run of the host itself
const PAUSE_MS = 20_000; // after a failure, so that not every request waits for the next one
const REFUSED = "the provider refused a changed request";
const CALL_ID = /"(?:tool_use_id|tool_call_id|call_id)":"([\w-]+)/g;
const STEERING_MODE = /"mode"\s*:\s*"(auto|agent)"/;

export const REFUSALS = [400, 413, 422];
const isTurn = (body) => body.includes('"tools":[{'); // and no request for a title

export const nameOf = (file) => file.split("/").at(-1).replace(/\.[^.]*$/, "");

// Null if this copy is not to steer: under `run`, an installed one stands back.
export function optionsFor(host, installed, ofRun, store) {
  const run = JSON.parse(ofRun || "{}");
  if (run.host === host) return installed ? null : run;
  return installed?.store ? { ...installed, host, store: store || installed.store } : null;
}

export function steering(io, options) {
  const sessions = new Map(); // by name, what is known of those that the host is on
  const live = `${options.store}/live`;
  const said = new Set();
  let socket;
  let pausedUntil = 0;

  const markOf = (session) => `${live}/planned/${session.name}`;
  const read = (path) => io.read(path).catch(() => undefined);
  const run = (module, words, ms) =>
    io.output([options.command[0], "-P", "-m", `recall_tui.live.service.${module}`, ...words], {
      env: { RECALL_HOME: options.store },
      ms,
    });

  function sayOnce(text) {
    if (!said.has(text)) io.say(text);
    said.add(text);
  }

  // Shows the session as steered, for as long as the host's process lives.
  async function attach(session, failure = "") {
    if (!sessions.has(session.name)) sessions.set(session.name, {});
    const state = sessions.get(session.name);
    if (state.failure === failure) return state;
    state.failure = failure;
    const note = JSON.stringify({ pid: await io.pid(), file: session.file, mode: options.mode, failure });
    // Only recall-tui makes the folder, so that it is private.
    await io.list(`${live}/attached`).then(() => io.write(`${live}/attached/${session.name}`, note), () => {});
    return state;
  }

  async function detach(names = [...sessions.keys()]) {
    const known = names.filter((name) => sessions.delete(name));
    await Promise.all(known.map((name) => io.remove(`${live}/attached/${name}`).catch(() => {})));
  }

  // The host has moved to this session. The service reads it ahead, and a run's TUI follows it.
  async function enter(session) {
    await attach(session);
    if (await needsUs(session)) ask("/entered", session).catch(() => {});
  }

  // For a host that starts with no session: a run's TUI can already show it as steered.
  function begin() {
    if (options.run) ask("/entered", {}).catch(() => {});
  }

  // Tells the board that the host waits for the person's permission, or no longer does.
  async function setAsking(name, isAsking) {
    const file = `${live}/attached/${name}.asking`;
    const done = isAsking ? io.write(file, JSON.stringify({ pid: await io.pid() })) : io.remove(file);
    await done.catch(() => {});
  }

  async function modeSteers(cwd) {
    const parts = (cwd ?? "").split("/");
    const folders = parts.map((_, at) => parts.slice(0, at + 1).join("/"));
    const ofProjects = folders.flatMap((folder) => options.projectFiles.map((name) => `${folder}/${name}`));
    const texts = await Promise.all([...options.userFiles, ...ofProjects].map(read));
    return texts.some((text) => STEERING_MODE.test(text ?? ""));
  }

  // A fork is known by its first turn, which has replies already, and a call of a planned session.
  async function mayBeFork(state, body) {
    if (state.hasBegun || !isTurn(body)) return false;
    state.hasBegun = true;
    const calls = Array.from(body.matchAll(CALL_ID), ([, id]) => id);
    if (!calls.length && !body.includes('"role":"assistant"')) return false;
    const planned = new Set(await io.list(`${live}/planned`).catch(() => []));
    return calls.length ? calls.some((id) => planned.has(id)) : planned.has("no-calls");
  }

  // Whether the session has a plan, may inherit one, or is in a mode that makes one.
  async function needsUs(session, body = "") {
    const state = sessions.get(session.name) ?? {};
    state.needsUs ||=
      Boolean(options.run) ||
      (await read(markOf(session))) !== undefined ||
      (await mayBeFork(state, body)) ||
      (await modeSteers(session.cwd));
    return state.needsUs;
  }

  async function ask(path, session, more = {}, body = "") {
    const { host, run: id, mode } = options;
    const caller = JSON.stringify({ host, run: id, mode, pid: await io.pid(), ...session, ...more });
    const ms = sessions.get(session.name)?.isKnown ? RENDER_MS : FIRST_MS;
    const post = async () => io.post(await socket, `${path}?caller=${encodeURIComponent(caller)}`, body, ms);
    const start = () => (socket = run("start", [], RENDER_MS).then((path) => path || Promise.reject()));
    const began = Date.now();
    if (!socket) return start().then(post);
    // The service may have been idle, killed or upgraded since the last request.
    return post().catch((error) => (Date.now() - began < RENDER_MS ? start().then(post) : Promise.reject(error)));
  }

  // The service pages its answer, since a mod can read only 4 MiB at a time.
  async function rendered(session, route, body) {
    const missed = Boolean(await read(markOf(session)));
    const { status, headers, text } = await ask("/render", session, { route, missed }, body);
    if (status !== 200 && status !== 204) throw new Error(text);
    let whole = text;
    for (let next = headers["recall-next"]; next; ) {
      const page = await io.post(await socket, next, "", RENDER_MS);
      [whole, next] = [whole + page.text, page.headers["recall-next"]];
    }
    if (headers["recall-say"]) io.say(decodeURIComponent(headers["recall-say"]));
    if (headers["recall-batch"]) writeBatch(session, decodeURIComponent(headers["recall-batch"]));
    if (missed && isTurn(body)) await io.write(markOf(session), "");
    if (status === 204) return body;
    const { messages, input } = JSON.parse(whole);
    if (!(messages ?? input).length) throw new Error("no messages");
    return whole;
  }

  // A model that writes summaries needs the host's keys, which the service does not have.
  async function writeBatch(session, path) {
    const state = sessions.get(session.name);
    if (!state || state.isWriting) return;
    state.isWriting = true;
    const notice = await run("batch", [path], 600_000);
    if (notice) sayOnce(`recall-tui ${notice}`);
    state.isWriting = false;
  }

  // The request less its thinking, which may be bound to another. The service is told later.
  async function withoutThinking(session, body) {
    if (!body.includes('"thinking"')) return body;
    const request = JSON.parse(body);
    if (!request.messages || new RegExp(options.unboundModels).test(request.model)) return body;
    await io.write(markOf(session), "missed").catch(() => {});
    return JSON.stringify({ ...request, messages: request.messages.flatMap(unsigned) });
  }

  // The body to send: the same string if there is nothing to change. `route` is the URL's path.
  async function render(session, route, body) {
    const state = sessions.get(session.name) ?? (await attach(session));
    if (!(await needsUs(session, body))) return body;
    if (state.wasRefused) {
      state.wasRefused = false;
      return withoutThinking(session, body);
    }
    if (Date.now() > pausedUntil) {
      try {
        const shown = await rendered(session, route, body);
        state.isKnown = true;
        if (state.failure) said.clear();
        await attach(session);
        return shown;
      } catch {
        [socket, pausedUntil] = [undefined, Date.now() + PAUSE_MS];
      }
    }
    await fail(session, "the service gave no answer");
    return withoutThinking(session, body);
  }

  async function fail(session, cause) {
    sayOnce(`recall-tui: ${cause}, so the model is sent what you have hidden`);
    await attach(session, cause);
  }

  // For a host that does not try again by itself: its next request goes without the plan.
  async function refused(session, error) {
    (await attach(session)).wasRefused = true;
    await fail(session, REFUSED);
    await ask("/refused", session, {}, error).catch(() => {});
  }

  // For a request that we cannot change. The session then counts as not steered.
  async function cannotSteer(session, cause) {
    await detach([session.name]);
    if (await needsUs(session)) sayOnce(`recall-tui cannot steer ${cause}`);
  }

  // Sends the request through `deliver`. If our changes are refused, it goes again with no thinking,
  // and then with no plan either. `answerOf` gives a reply's status, and a function for its text.
  async function send(session, route, body, deliver, answerOf) {
    const isRefused = (reply) => REFUSALS.includes(answerOf(reply).status);
    const shown = await render(session, route, body).catch(() => body);
    const first = await deliver(shown);
    if (shown === body || !isRefused(first)) return first;
    const cause = `${answerOf(first).status} ${await answerOf(first).text()}`;
    let reply = first;
    if (shown.includes('"signature"')) reply = await deliver(await withoutThinking(session, shown));
    if (isRefused(reply)) {
      reply = await deliver(await withoutThinking(session, body));
      if (isRefused(reply)) return reply; // so the fault is not ours
      await fail(session, REFUSED);
    }
    await ask("/refused", session, {}, cause).catch(() => {});
    return reply;
  }

  return { begin, enter, detach, render, send, refused, cannotSteer, setAsking };
}

function unsigned(message) {
  if (!Array.isArray(message.content)) return message;
  const content = message.content.filter(({ type, signature }) => !signature && type !== "redacted_thinking");
  return content.length || !message.content.length ? { ...message, content } : [];
}
