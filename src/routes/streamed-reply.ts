// A local server learns that a client has closed its connection only by writing to it. So a reply that has to wait
// begins at once, with spaces. JSON allows them before a value, so a client needs no support for event streams.

import { waitUntil } from "cloudflare:workers";
import { logEvent } from "../core/platform/logging.ts";
import { utf8 } from "../core/proof/hash.ts";
import type { AppContext } from "./context.ts";

const HEARTBEAT_MS = 1000;
/** Time for a write to a closed connection to abort the request's signal. */
const NOTICE_MS = 25;
/** A compressor would hold the spaces back. */
const HEADERS = { "Content-Type": "application/json", "Content-Encoding": "identity" };

/**
 * Gives the JSON response of `respond` as it is, unless an operation begins to wait first. The status is then 200,
 * and the body follows.
 */
export function streamIfWaiting(c: AppContext, respond: () => Promise<Response>): Promise<Response> {
  const streamed = Promise.withResolvers<Response>();
  let write: ((bytes: Uint8Array) => void) | undefined;

  async function stream(body: WritableStreamDefaultWriter<Uint8Array>): Promise<void> {
    const started = Date.now();
    // A write fails once the client is gone, which the request's signal reports.
    const send = (bytes: Uint8Array): Promise<void> => body.write(bytes).catch(() => undefined);
    write = send;
    const heartbeat = setInterval(() => send(utf8(" ")), HEARTBEAT_MS);
    try {
      const answer = new Uint8Array(await (await response).arrayBuffer());
      void send(answer);
    } finally {
      clearInterval(heartbeat);
      body.close().catch(() => undefined);
      // The request's own line was logged when the reply began.
      const outcome = c.req.raw.signal.aborted ? "hung_up" : "answered";
      const fields = { request_id: c.get("requestId"), outcome, code: c.get("errorCode"), ms: Date.now() - started };
      logEvent("info", "wait_ended", fields);
    }
  }

  c.set("probeClient", async () => {
    if (!write) {
      const { readable, writable } = new IdentityTransformStream();
      waitUntil(stream(writable.getWriter()));
      streamed.resolve(new Response(readable, { headers: HEADERS }));
    }
    write?.(utf8(" "));
    await scheduler.wait(NOTICE_MS);
  });
  const response = respond();
  return Promise.race([response, streamed.promise]);
}
