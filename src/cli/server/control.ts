// A second Worker, through which this process reaches a local server's D1 and runs its cron.
// Miniflare's own way to the bindings makes synchronous calls, which lose their answer now and then on a busy machine.
import { randomUUID } from "node:crypto";
import type { Miniflare, WorkerOptions } from "miniflare";

export interface Statement {
  sql: string;
  values?: unknown[];
}

export interface StatementResult<Row> {
  results: Row[];
  meta: { size_after: number };
}

const HOST = "control.invalid";
/** The Worker shares the server's port, so only this keeps others out. It never leaves the process and its workerd. */
const SECRET = randomUUID();

const SCRIPT = `
const digest = (text) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
const tasks = {
  "/sql": (env, statements) => env.DB.batch(statements.map(({ sql, values = [] }) => env.DB.prepare(sql).bind(...values))),
  "/cron": (env) => env.CAIRN.scheduled(),
};
export default {
  async fetch(request, env) {
    const sent = request.headers.get("Authorization") ?? "";
    if (!crypto.subtle.timingSafeEqual(await digest(sent), await digest(env.SECRET)))
      return new Response("Forbidden", { status: 403 });
    const result = tasks[new URL(request.url).pathname](env, await request.json());
    return result.then(Response.json, (error) => new Response(error.message, { status: 500 }));
  },
};`;

/** The Worker that controls `cairn`. */
export function controlWorker({ name, compatibilityDate, d1Databases }: WorkerOptions): WorkerOptions {
  return {
    name: "control",
    routes: [`${HOST}/*`],
    modules: true,
    script: SCRIPT,
    compatibilityDate,
    // Gives a service binding its `scheduled` method.
    compatibilityFlags: ["service_binding_extra_handlers"],
    bindings: { SECRET },
    d1Databases,
    serviceBindings: { CAIRN: name as string },
  };
}

async function control<Result>(runtime: Miniflare, path: string, input: unknown): Promise<Result> {
  const request = { method: "POST", headers: { Authorization: SECRET }, body: JSON.stringify(input) };
  const response = await runtime.dispatchFetch(`http://${HOST}${path}`, request);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as Result;
}

/** Runs the statements in one transaction, and gives the result of the last. */
export async function runSql<Row>(runtime: Miniflare, ...statements: Statement[]): Promise<StatementResult<Row>> {
  return (await control<StatementResult<Row>[]>(runtime, "/sql", statements)).at(-1) as StatementResult<Row>;
}

export async function runCron(runtime: Miniflare): Promise<void> {
  const { outcome } = await control<{ outcome: string }>(runtime, "/cron", null);
  if (outcome !== "ok") throw new Error(`it ended with ${outcome}`);
}
