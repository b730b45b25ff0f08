import { beforeAll, describe, expect, it } from "vitest";
import { expectOneChain, inParallel } from "../../support/client.ts";
import { exportAndVerify, SECRETS } from "../../support/node.ts";
import { ERRORS } from "../../support/strict-platform/limits.ts";
import { startStrict } from "../../support/strict-platform/server.ts";
import { webhookClient } from "../../support/webhooks.ts";

const COMMIT = 'INSERT INTO "ledger"';
const THOUGHT = { type: "plan", content: "c" };

/** Cloudflare says to retry these. */
const RETRIED = [
  "codeUpdated",
  "startFailed",
  "connectionLost",
  "replicaLost",
  "storageReset",
  "unresolved",
  "streamCut",
];
/** These last until someone acts, and the caller is told what to do. */
const LASTING = {
  databaseFull: /database is full.*An operator must/,
  accountFull: /account has no D1 storage left.*An operator must/,
  dailyReads: /midnight UTC/,
  dailyWrites: /midnight UTC/,
};

let server;
let admin;
const ledgerSize = async () => (await admin.get("/status")).log.size;

beforeAll(async () => {
  server = await startStrict();
  ({ admin } = server);
});

/** One entry each, by every path to D1: through a writer, through the dispatcher, and from the Worker. */
function* writesOf(id) {
  const keyed = (name, method, path, body) => [
    name,
    () => admin.send(method, path, { ...body, idempotency_key: `${id} ${name}` }),
  ];
  yield keyed("create", "POST", "/tasks", { id, title: "T", project_id: id });
  yield keyed("update", "PATCH", `/tasks/${id}`, { title: "New" });
  yield keyed("claim", "POST", "/claims", { project_id: id });
  yield keyed("start", "POST", "/sessions", { session_id: id, intent: "i" });
  yield keyed("append", "POST", `/tasks/${id}/thoughts`, { ...THOUGHT, session_id: id });
  yield keyed("seal", "POST", `/sessions/${id}/finalize`);
  const report = { commit: "a".repeat(40), status: "success", name: id };
  const deliver = () => webhookClient(server.fetch, server.url, SECRETS).report(report);
  yield ["webhook", () => deliver().then(({ http, ...body }) => ({ status: http, body }))];
}

describe.each(["before", "after"])("%s the commit", (when) => {
  it.each(Object.keys(ERRORS))("%s loses nothing, doubles nothing, and is told as it is", async (error) => {
    let size = await ledgerSize();
    for (const [name, write] of writesOf(`${error}-${when}`)) {
      await server.impose({ fault: { message: ERRORS[error], when, sql: COMMIT, times: 1 } });
      const { status, body } = await write();
      if (RETRIED.includes(error)) expect(status, name).toBeLessThan(300);
      else {
        expect([status, body], name).toMatchObject([503, { code: "ERR_UNAVAILABLE", retryable: !LASTING[error] }]);
        expect(body.message).toMatch(/may have been stored.*same idempotency_key/);
        expect(body.message).toMatch(LASTING[error] ?? "Try again shortly");
        expect(await ledgerSize(), name).toBe(when === "after" ? size + 1 : size);
        const again = await write();
        expect(again.status, name).toBeLessThan(300);
        if (name === "claim") expect(again.body.claim.claim_id).toBeTypeOf("string");
      }
      expect([await ledgerSize(), (await server.impose({})).faults], name).toEqual([++size, 1]);
    }
  });

  it("stores once each append of a crowd that shares its commits", async () => {
    for (const error of ["streamCut", "internal", "timedOut"]) {
      const id = `crowd-${error}-${when}`;
      await admin.task(id);
      await server.impose({ callMs: 10, fault: { message: ERRORS[error], when, sql: COMMIT, times: 3 } });
      const acknowledged = await inParallel(20, async (agent) => {
        for (;;) {
          const thought = { ...THOUGHT, idempotency_key: `${id} ${agent}` };
          const { status, body } = await admin.send("POST", `/tasks/${id}/thoughts`, thought);
          if (status !== 503) return body;
        }
      });
      expect((await server.impose({})).faults).toBeGreaterThan(0);
      const stored = await admin.records(`task_id=${id}`);
      expect(stored).toEqual(acknowledged.sort((left, right) => left.log_index - right.log_index));
      expectOneChain(stored);
    }
  });
});

it("answers a read that meets any of them with 503, and never calls it damage", async () => {
  for (const message of Object.values(ERRORS)) {
    await server.impose({ fault: { message, when: "before", sql: "", times: 100 } });
    for (const path of ["/tasks", "/verify", "/status", "/export", "/search?query=c"])
      expect(await admin.refused("GET", path), `${path} ${message}`).toMatchObject({ code: "ERR_UNAVAILABLE" });
  }
  await server.impose({});
  expect(server.logged("search_index_discarded")).toEqual([]);
});

it("leaves a history that verifies, and takes none of them for a bug", async () => {
  expect(await admin.verify()).toMatchObject({ valid: true });
  expect(await exportAndVerify(server)).toMatchObject({ code: 0, size: await ledgerSize() });
  expect(server.logged("bug")).toEqual([]);
});
