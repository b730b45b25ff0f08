// How a webhook's body is taken in: as a stream, without its bulk, and whether or not the sender stays.
import { env } from "cloudflare:workers";
import fc from "fast-check";
import { expect, it } from "vitest";
import { unwrapForm } from "../../src/routes/webhooks/github-form.ts";
import { Payload } from "../../src/routes/webhooks/payload.ts";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { githubSignature, standardHeaders, webhookClient } from "../support/webhooks.ts";
import { BASE, fetchWorker, holdCommit, ledgerSize, useSettings } from "../support/workerd.ts";

const ci = webhookClient(fetchWorker, BASE, env);
const STATUS = { id: 1, sha: "a".repeat(40), context: 'é "[build" 100% + \\', state: "success" };
// More than Cairn keeps of a delivery, so one that is stored was not held whole.
const BULK = {
  jobs: times(60_000, (id) => ({ id, name: '"]€', steps: [[]] })),
  output: { text: '\\"['.repeat(450_000) },
};

it("reads the same from a large delivery as from a small one", async () => {
  const large = JSON.stringify({ ...BULK, ...STATUS });
  expect(await ci.github("status", STATUS)).toMatchObject({ status: "stored", name: STATUS.context });
  expect(await ci.github("status", large + " ".repeat(2_200_000))).toMatchObject({ status: "duplicate" });
  expect(await ci.github("status", large, { form: true })).toMatchObject({ status: "duplicate" });

  const object_attributes = { id: 1, sha: STATUS.sha, status: "success" };
  const pipeline = JSON.stringify({ object_kind: "pipeline", ...BULK, object_attributes });
  const signed = standardHeaders(env.CAIRN_GITLAB_SECRET, pipeline);
  expect(await ci.deliver("gitlab", pipeline.replace("59999", "59998"), signed)).toMatchObject({ http: 401 });
  expect(await ci.deliver("gitlab", pipeline, signed)).toMatchObject({ status: "stored" });
});

it("refuses a delivery whose bulk cannot be dropped, once its sender is known", async () => {
  const body = JSON.stringify(Object.fromEntries(times(11, (key) => [key, "x".repeat(200_000)])));
  expect(await ci.deliver("ci", body, standardHeaders(env.CAIRN_GITLAB_SECRET, body))).toMatchObject({ http: 401 });
  expect(await ci.deliver("ci", body, standardHeaders(env.CAIRN_WEBHOOK_SECRET, body))).toMatchObject({ http: 413 });
});

it("reads any JSON, plain or as a form, wherever its chunks end", () => {
  const property = fc.property(
    fc.jsonValue({ stringUnit: fc.constantFrom(...'a "\\[]%+&=\né😀') }),
    fc.boolean(),
    fc.integer({ min: 1, max: 12 }),
    (value, isForm, step) => {
      const json = JSON.stringify(value, null, 2);
      const bytes = new TextEncoder().encode(isForm ? `${new URLSearchParams({ payload: json, more: "1" })}` : json);
      const payload = new Payload(bytes.length);
      const take = unwrapForm((piece) => payload.add(piece));
      for (let start = 0; start < bytes.length; start += step) take(bytes.subarray(start, start + step));
      expect(JSON.stringify(payload.parse())).toBe(JSON.stringify(value));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

it("checks a signature under a secret of any length", async () => {
  for (const length of [1, 63, 64, 65, 200]) {
    const secrets = { CAIRN_GITHUB_SECRET: "s".repeat(length) };
    useSettings(secrets);
    expect(await webhookClient(fetchWorker, BASE, secrets).github("ping", {})).toMatchObject({ http: 200 });
    expect(await ci.github("ping", {})).toMatchObject({ http: 401 });
  }
});

it("takes any one of several signatures, and no time in the future", async () => {
  const body = JSON.stringify({ commit: STATUS.sha, name: "n", status: "success" });
  const early = standardHeaders(env.CAIRN_WEBHOOK_SECRET, body, Math.floor(Date.now() / 1000) + 400);
  expect(await ci.deliver("ci", body, early)).toMatchObject({ http: 401, message: expect.stringContaining("clock") });
  const headers = standardHeaders(env.CAIRN_WEBHOOK_SECRET, body);
  headers["webhook-signature"] = `v1,b2xk ${headers["webhook-signature"]}`;
  expect(await ci.deliver("ci", body, headers)).toMatchObject({ status: "stored" });
});

// After a hang-up, Cloudflare goes on only until what was given to waitUntil has ended.
it("asks the runtime to wait until the result is stored", async () => {
  const { DB, reached, release } = holdCommit();
  const body = JSON.stringify(STATUS);
  const headers = { "X-GitHub-Event": "status", "X-Hub-Signature-256": githubSignature(env.CAIRN_GITHUB_SECRET, body) };
  const awaited = [];
  const request = new Request(`${BASE}/webhooks/github`, { method: "POST", body, headers });
  const answered = worker.fetch(request, { ...env, DB }, { waitUntil: (work) => awaited.push(work) });
  await reached();
  const sizeAtEnd = Promise.all(awaited).then(ledgerSize);
  expect(await ledgerSize()).toBe(0);
  release();
  expect([await sizeAtEnd, (await answered).status]).toEqual([1, 200]);
});
