// One workerd that holds the bundled Worker and the baseline, with an HTTP client for both.
import { mkdtemp, rm } from "node:fs/promises";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { WorkerOptions } from "miniflare";
import { localSettings } from "../src/cli/common/data-folder.ts";
import { runSql } from "../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../src/cli/server/runtime.ts";
import { bundled } from "../test/support/strict-platform/bundle.ts";
import { liveHeapBytes } from "./heap.ts";
import { inPool } from "./measure.ts";

export const CONTENT =
  "Chose to retry the capture with the same idempotency key, because the gateway may have charged the card before the timeout. A fresh key would risk a double charge, and a lookup first costs a round trip.";
export const THOUGHT = { type: "decision", content: CONTENT };

export interface Service {
  /** The environment that points `cairn` at it, with an agent's token. */
  commandEnv: Record<string, string>;
  /** Throws unless the answer is a success. An export comes as text. */
  call<Reply = unknown>(method: string, path: string, body?: object, headers?: object): Promise<Reply>;
  /** Headers that make a call the admin's, where it would be an agent's. */
  asAdmin: object;
  databaseBytes(): Promise<number>;
  /** For a service that was started with `inspect`. */
  liveHeapBytes(): Promise<number>;
  stop(): Promise<void>;
}

const ANSWER_MS = 120_000;
const WORKERS = join(import.meta.dirname, "workers");
/** One token stands for a whole fleet here. The limiter is still asked, so its cost is in the figures. */
const NO_RATE_LIMIT = { RATE_LIMITER: { simple: { limit: 1_000_000, period: 10 as const } } };

const BASELINE = 'export { default } from "./baseline.ts";';
const PROBED_BASELINE = `import worker from "./baseline.ts"; import { withProbe } from "./probe.ts";
  import { strictWorker } from "../../test/support/strict-platform/wrap.ts";
  export default withProbe(strictWorker(worker));`;
const PROBED_CAIRN = 'export * from "./probed-worker.ts"; export { default } from "./probed-worker.ts";';
const METERED_CAIRN = 'export * from "./metered-worker.ts"; export { default } from "./metered-worker.ts";';

/** With `probe`, both Workers run on the strict platform, behind probe.ts. With `meter`, Cairn runs as metered-worker.ts. */
export async function startService({ probe = false, meter = false, inspect = false, env = {} } = {}): Promise<Service> {
  const data = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const settings: Record<string, string> = { ...(await localSettings(data)), ...env };
  const plain = await runtimeOptions({ port: 0, data, settings });
  const { compatibilityDate, compatibilityFlags } = plain as WorkerOptions;
  const options = {
    ...plain,
    ratelimits: NO_RATE_LIMIT,
    ...(inspect && { inspectorPort: 0 }),
    ...(probe && (await bundled(PROBED_CAIRN, WORKERS, compatibilityFlags))),
    ...(meter && (await bundled(METERED_CAIRN, WORKERS, compatibilityFlags))),
  };
  const baseline: WorkerOptions = {
    name: "baseline",
    routes: ["*/baseline*"],
    compatibilityDate,
    ...(await bundled(probe ? PROBED_BASELINE : BASELINE, WORKERS)),
    d1Databases: { BASELINE: "baseline", CAIRN: "cairn" },
    r2Buckets: { BUCKET: "baseline" },
  };
  const handleRuntimeStdio = (stdout: Readable, stderr: Readable): void => {
    stdout.resume();
    stderr.pipe(process.stderr, { end: false });
  };
  const runtime = launch({ ...options, handleRuntimeStdio }, baseline);
  const { port } = await runtime.ready;
  await migrate(runtime);

  // workerd closes a connection after 5 idle seconds, so the client gives it up first.
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  let token = settings.CAIRN_ADMIN_TOKEN;
  const call: Service["call"] = (method, path, body, extraHeaders) =>
    new Promise((resolve, reject) => {
      const sent = body ? JSON.stringify(body) : "";
      // Without a length, Node sends no body with a DELETE.
      const framing = { "Content-Type": "application/json", "Content-Length": Buffer.byteLength(sent) };
      const headers = { Authorization: `Bearer ${token}`, ...framing, ...extraHeaders };
      const outgoing = request({ host: "127.0.0.1", port, method, path, agent, headers }, (response) => {
        const chunks: Buffer[] = [];
        response
          .on("data", (chunk) => chunks.push(chunk))
          .on("end", () => {
            const text = Buffer.concat(chunks).toString();
            if ((response.statusCode ?? 500) >= 300 || text.includes('"isError"'))
              reject(new Error(`${method} ${path}: ${text}`));
            else resolve(path.startsWith("/v1/export") ? text : JSON.parse(text));
          });
      });
      // A busy workerd can still close an idle connection just as a request goes out on it, unread.
      outgoing.on("error", (error: NodeJS.ErrnoException) => {
        if (outgoing.reusedSocket && error.code === "ECONNRESET") resolve(call(method, path, body, extraHeaders));
        else reject(error);
      });
      outgoing.setTimeout(ANSWER_MS, () => outgoing.destroy(new Error(`${method} ${path} got no answer`)));
      outgoing.end(sent);
    });
  await call("PUT", "/baseline");
  ({ token } = await call<{ token: string }>("POST", "/v1/tokens", { name: "bench-agent", role: "agent" }));

  return {
    commandEnv: { CAIRN_URL: `http://127.0.0.1:${port}`, CAIRN_TOKEN: token as string },
    call,
    asAdmin: { Authorization: `Bearer ${settings.CAIRN_ADMIN_TOKEN}` },
    databaseBytes: async () => (await runSql(runtime, { sql: "SELECT 1" })).meta.size_after,
    liveHeapBytes: async () => liveHeapBytes(await runtime.getInspectorURL()),
    async stop() {
      agent.destroy();
      await runtime.dispose();
      await rm(data, { recursive: true });
    },
  };
}

/** Creates the tasks `t<from>` to `t<to - 1>` through the API. Returns the id of one record of each, if it has any. */
export async function fill(service: Service, from: number, to: number, recordsEach: number): Promise<string[]> {
  const recordIds: string[] = [];
  await inPool(16, to - from, async (turn) => {
    const id = `t${from + turn}`;
    await service.call("POST", "/v1/tasks", {
      id,
      title: `Task ${id}`,
      project_id: `p${turn % 10}`,
      priority: `P${turn % 4}`,
    });
    if (recordsEach === 0) return;
    const body = { records: Array(recordsEach).fill(THOUGHT) };
    const { records } = await service.call<{ records: [{ id: string }] }>(
      "POST",
      `/v1/tasks/${id}/thoughts/batch`,
      body,
    );
    recordIds.push(records[0].id);
  });
  await service.call("GET", "/v1/status");
  return recordIds;
}
