// DSH resumes sessions from its web page only. This plugin makes the calls that the page makes:
// it resumes one session, sends one prompt, and exits when the agent is idle.
export const inject = ["agentDefaultModel", "agents", "sessions", "sessionPersistence", "headlessStartup"];

async function resume(ctx, session) {
  await ctx.get("loader").await();
  const { provider, model } = ctx.agentDefaultModel.currentSelection();
  const { agent } = await ctx.agents.resume({ resumeSessionId: session, agentOptions: { provider, model } });
  const content = [{ type: "text", text: ctx.headlessStartup.task }];
  agent.followup({ id: crypto.randomUUID(), role: "user", content, source: { kind: "user" } });
  await agent.whenIdle();
  await ctx.sessions.flush(agent.session);
  const { reason } = agent.session.events.findLast((event) => event.type === "turn/end").data;
  if (reason.kind !== "completed") throw new Error(JSON.stringify(reason));
}

export function apply(ctx, { session }) {
  const exit = ctx.get("appExit");
  resume(ctx, session).then(
    () => exit(0),
    (error) => {
      console.error(error);
      exit(1);
    },
  );
}
