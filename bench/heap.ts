// Reads the heap of Cairn's isolate through workerd's inspector. The Worker and its objects share that isolate.
import { loadMiniflare } from "../src/cli/server/runtime.ts";

/** The bytes that are still in use after a full collection. */
export async function liveHeapBytes(inspector: URL): Promise<number> {
  const { webSocket } = await loadMiniflare().fetch(`http://${inspector.host}/core:user:cairn`, {
    headers: { Upgrade: "websocket" },
  });
  if (!webSocket) throw new Error("The inspector refused the connection");
  webSocket.accept();
  let lastId = 0;
  const ask = <Result>(method: string): Promise<Result> =>
    new Promise((resolve, reject) => {
      const id = ++lastId;
      webSocket.addEventListener("message", ({ data }) => {
        const reply = JSON.parse(String(data));
        if (reply.id !== id) return;
        if (reply.error) reject(new Error(`${method}: ${reply.error.message}`));
        else resolve(reply.result);
      });
      webSocket.send(JSON.stringify({ id, method }));
    });
  // A snapshot begins with a full collection.
  await ask("HeapProfiler.takeHeapSnapshot");
  const { usedSize } = await ask<{ usedSize: number }>("Runtime.getHeapUsage");
  webSocket.close();
  return usedSize;
}
