// Has recall-tui render a request. If it has nothing to change, or cannot be reached, gives null.
const send = globalThis.fetch;

export async function rendered(route, body, { headers, file, signal }) {
  const query = file ? `?file=${encodeURIComponent(file)}` : "";
  const url = process.env.RECALL_HOOK + route + query;
  // If the proxy dies on a request, the next try waits in its socket for the one that replaces it.
  for (let tries = 0; tries < 3 && !signal?.aborted; tries++) {
    try {
      const reply = await send(url, { method: "POST", body, headers, signal });
      return reply.status === 200 ? await reply.text() : null;
    } catch {}
  }
  return null;
}

// Tells recall-tui that the host has moved to this session. The host does not wait for that.
export const switched = (session) => void rendered("/switched", "", session);

// Tells recall-tui of the provider's error for a request that it had changed.
export const refused = (error, session) => rendered("/refused", error, session);

// For hosts with no hook on the finished request: those that name a session in this header are ours.
export function renderEveryFetch(header) {
  const next = globalThis.fetch;
  const steered = async (url, options) => {
    const headers = new Headers(options?.headers);
    if (!headers.has(header) || typeof options.body !== "string") return next(url, options);
    const session = { headers: { [header]: headers.get(header) }, signal: options.signal };
    const body = await rendered(new URL(url.url ?? url).pathname, options.body, session);
    if (body === null) return next(url, options);
    headers.delete("content-length");
    const reply = await next(url, { ...options, headers, body });
    if (!reply.ok) await refused(`${reply.status} ${await reply.clone().text()}`, session);
    return reply;
  };
  globalThis.fetch = Object.assign(steered, next);
  return () => {
    globalThis.fetch = next;
  };
}
