// Reaches the Worker over HTTP and through the official MCP clients, inside workerd.
import { createExecutionContext, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CfWorkerJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/cfworker";
import { expect } from "vitest";
import { Inspection } from "../../src/core/model/inspection.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { parseVerifier } from "../../src/core/proof/note.ts";
import { ExportVerifier } from "../../src/core/proof/verify-export.ts";
import { writerName } from "../../src/core/tasks/writer/client.ts";
import worker from "../../src/worker.ts";
import { parseLines, restClient, times } from "./client.ts";

export const BASE = "https://cairn.test";

/** Every line that the Worker logged during the current test. */
export const logged = [];

export const loggedEvents = (name) => logged.map((line) => JSON.parse(line)).filter(({ event }) => event === name);

let changedEnv;

/** Runs the Worker with other settings or bindings, until the test ends. */
export function useSettings(settings) {
  changedEnv = Object.keys(settings).length > 0 ? { ...env, ...settings } : undefined;
}

/** The same for one Durable Object, until it is reset. */
export function useSettingsIn(stub, settings) {
  return runInDurableObject(stub, (instance) => {
    instance.env = { ...env, ...settings };
  });
}

/** Calls the entry point itself: the pool's loopback binding gets slower with every request that it carries. */
export async function fetchWorker(url, init) {
  const request = new Request(url, init);
  // As an HTTP client does. A test that wants a body of unknown length sends a stream.
  if (typeof init?.body === "string" && !request.headers.has("Content-Length"))
    request.headers.set("Content-Length", Buffer.byteLength(init.body));
  return worker.fetch(request, changedEnv ?? env, createExecutionContext());
}

export const withToken = (token) => restClient(fetchWorker, BASE, token);
export const admin = withToken(env.CAIRN_ADMIN_TOKEN);
export const writerOf = (id) => writerName(workspaceOf(env), id);
export const taskObject = (id) => env.TASK_CHAIN.getByName(writerOf(id));
export const tasksOfOneWriter = (count) =>
  times(count * 20, (task) => `w${task}`)
    .filter((id) => writerOf(id) === writerOf("t"))
    .slice(0, count);
export const dispatcher = () => env.TASK_CHAIN.getByName("the dispatcher");
export const writers = () =>
  times(workspaceOf(env).settings.writerCount(), (n) => env.TASK_CHAIN.getByName(`writer ${n}`));
export const logObject = () => env.LOG.getByName("log");

export async function connectMcp(token = admin.token, path = "/mcp") {
  const client = new Client({ name: "test", version: "1" }, { jsonSchemaValidator: new CfWorkerJsonSchemaValidator() });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(BASE + path), { fetch: fetchWorker, requestInit }));
  const raw = (name, input) => client.callTool({ name, arguments: input });
  return {
    client,
    raw,
    async call(name, input = {}) {
      const { isError, structuredContent } = await raw(name, input);
      expect(isError, JSON.stringify(structuredContent).slice(0, 500)).toBeUndefined();
      return structuredContent.data;
    },
    async refused(name, input) {
      const { isError, structuredContent } = await raw(name, input);
      expect(isError).toBe(true);
      return structuredContent.error ?? structuredContent.data.error;
    },
  };
}

export async function query(sql, ...values) {
  return (
    await env.DB.prepare(sql)
      .bind(...values)
      .all()
  ).results;
}

export async function ledgerSize() {
  return (await query("SELECT count(*) AS size FROM ledger"))[0].size;
}

/** Runs `damage` as someone with write access to D1 would: after the log has seen the truth, with the triggers off. */
export async function tamper(damage) {
  await admin.get("/log/checkpoint");
  const triggers = await query("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'");
  await env.DB.batch(triggers.map(({ name }) => env.DB.prepare(`DROP TRIGGER ${name}`)));
  if (typeof damage === "function") await damage();
  else for (const statement of damage.split(";")) await query(statement);
  await env.DB.batch(triggers.map(({ sql }) => env.DB.prepare(sql)));
}

/** Checks a fresh export with the code of `cairn verify`. */
export async function verifyExport(text, { mayBreakRules = false } = {}) {
  const inspection = new Inspection();
  const verifier = new ExportVerifier(await parseVerifier((await admin.get("/log/key")).trim()), inspection);
  for (const value of parseLines(text ?? (await admin.get("/export")))) await verifier.add(value);
  const summary = { ...(await verifier.finish()), ...inspection.result() };
  if (!mayBreakRules) expect(summary.broken_rules).toBeUndefined();
  return summary;
}

/** The real D1, with every call to it passing through `around(run, sql)`. */
export function interceptD1(around) {
  const wrap = (real, sql) => ({
    real,
    sql,
    bind: (...values) => Object.assign(wrap(real.bind(...values), sql), { values }),
    ...Object.fromEntries(
      ["all", "raw", "run", "first"].map((method) => [
        method,
        function (...options) {
          return around(() => real[method](...options), sql, [this]);
        },
      ]),
    ),
  });
  return {
    prepare: (sql) => wrap(env.DB.prepare(sql), sql),
    batch: (statements) =>
      around(
        () => env.DB.batch(statements.map(({ real }) => real)),
        statements.map(({ sql }) => sql).join(";"),
        statements,
      ),
  };
}

export const isCommit = (sql) => sql.includes('INSERT INTO "ledger"');

/** Holds the first commit that `matches` until `release` is called. `reached` and `queued` wait for writes to pile up. */
export function holdCommit(matches = isCommit) {
  const state = { waiting: false, released: false };
  // Polling, because a promise made in one request cannot wake another.
  const until = async (flag) => {
    while (!state[flag]) await scheduler.wait(5);
  };
  const DB = interceptD1(async (run, sql) => {
    if (matches(sql) && !state.waiting) {
      state.waiting = true;
      await until("released");
    }
    return run();
  });
  const waitingIn = ({ queues, committer }) =>
    [...queues.queues.values()].reduce((sum, { waiting }) => sum + waiting.size, committer.ordinary.waiting.size);
  const queued = (stub, length) =>
    expect.poll(() => runInDurableObject(stub, waitingIn), { timeout: 20_000, interval: 5 }).toBe(length);
  return { DB, queued, reached: () => until("waiting"), release: () => Object.assign(state, { released: true }) };
}

/** A namespace whose every call to an object goes through `around(run, method, input)`. */
export function interceptObjects(namespace, around) {
  const ask =
    (name, method) =>
    (...input) =>
      around(() => namespace.getByName(name)[method](...input), method, input);
  return { getByName: (name) => new Proxy({}, { get: (_stub, method) => ask(name, method) }) };
}

/** Returns a list that gains each call that the Worker makes to the log from now on. */
export function watchLog() {
  const calls = [];
  const LOG = interceptObjects(env.LOG, (run, method, input) => {
    calls.push({ method, input });
    return run();
  });
  useSettings({ LOG });
  return calls;
}
