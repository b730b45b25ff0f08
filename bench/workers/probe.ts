// The benchmark's view of the strict platform, which counts a Worker's calls and makes D1 behave as it does in production.
import { platform } from "../../test/support/strict-platform/platform.ts";

export interface Counts {
  /** D1 calls, by who made them. */
  worker: number;
  writer: number;
  log: number;
  /** Calls from the Worker to a writer. */
  object: number;
  /** Writes to the bucket. */
  put: number;
  /** Rows that the Worker itself read from D1. */
  rowsRead: number;
}

/**
 * A path that ends in /probe answers with the counts since it was last asked, and sets D1's time a call from `?ms=`.
 * It fails if a limit was met in that time, since the figures would then not hold on Cloudflare.
 */
export function withProbe<Env>(strictWorker: ExportedHandler<Env>): ExportedHandler<Env> {
  return {
    fetch(request, env, context) {
      const url = new URL(request.url);
      if (!url.pathname.endsWith("/probe")) return strictWorker.fetch?.(request, env, context) as Promise<Response>;
      const { calls, writerCalls, bucketCalls, rowsRead, refusals } = platform.reset({
        callMs: Number(url.searchParams.get("ms")),
      });
      if (refusals.length > 0) return Response.json({ refusals: [...new Set(refusals)] }, { status: 500 });
      const { worker, writer, log } = calls;
      return Response.json({
        worker,
        writer,
        log,
        object: writerCalls,
        put: bucketCalls.put,
        rowsRead,
      } satisfies Counts);
    },
  };
}
