// pi has no MCP client, so this offers it the tools of `recall-tui mcp`.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

function connect([program, ...words]) {
  const server = spawn(program, words, { stdio: ["pipe", "pipe", "ignore"], detached: true });
  const waiting = new Map();
  const gone = { error: { message: "recall-tui has stopped" } };
  let running = true;
  let ids = 0;
  const stop = () => {
    running = false;
    waiting.forEach((answer) => answer(gone));
  };
  server.on("error", stop);
  server.stdout.on("close", stop);
  server.stdin.on("error", stop);
  createInterface({ input: server.stdout }).on("line", (line) => {
    const reply = JSON.parse(line);
    waiting.get(reply.id)?.(reply);
  });
  server.unref();
  server.stdout.unref();

  const tell = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  async function ask(method, params, signal) {
    const id = ++ids;
    const reply = await new Promise((answer) => {
      if (!running) return answer(gone);
      waiting.set(id, answer);
      signal?.addEventListener("abort", () => answer({ error: { message: "Cancelled" } }));
      server.stdout.ref(); // only an awaited answer keeps pi running
      tell({ id, method, params });
    });
    waiting.delete(id);
    if (running && !waiting.size) server.stdout.unref();
    if (reply.error) throw new Error(reply.error.message);
    return reply.result;
  }
  return { tell, ask, close: () => server.stdin.end() };
}

export function offerTools(pi, command) {
  let server;
  let offered;

  async function offer() {
    server = connect(command);
    const clientInfo = { name: "pi", version: "1" };
    await server.ask("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
    server.tell({ method: "notifications/initialized" });
    for (const { name, description, inputSchema } of (await server.ask("tools/list", {})).tools) {
      pi.registerTool({
        name,
        label: name,
        description,
        parameters: inputSchema,
        async execute(_id, input, signal, _update, context) {
          const _meta = { "recall/session": context.sessionManager.getSessionFile() };
          const result = await server.ask("tools/call", { name, arguments: input, _meta }, signal);
          if (result.isError) throw new Error(result.content[0].text);
          return { content: result.content, details: {} };
        },
      });
    }
  }

  // pi starts without waiting for us. The first prompt waits, and is where a failure shows.
  pi.on("session_start", () => void (offered ??= offer()).catch(() => {}));
  pi.on("before_agent_start", () => offered);
  pi.on("session_shutdown", () => void server?.close());
}
