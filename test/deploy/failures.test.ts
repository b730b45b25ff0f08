import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { restClient } from "../support/client.ts";
import { refuse, startAccount } from "../support/cloudflare.ts";

const fault = () => refuse(10013, "An injected fault");

/** In the order of a first deploy. Where the reply is lost, Cloudflare has done what it was asked. */
const STEPS = [
  [/^POST \/d1\/database /, "lost"],
  [/^POST \/storage\/kv/, "lost"],
  [/^POST \/r2/, "lost"],
  [/^POST \S+\/query .*0003_/, "refused"],
  [/^POST \S+\/query .*0013_/, "lost"],
  [/^PUT \/workers\/scripts\/cairn /, "refused"],
  [/^PUT \/workers\/scripts\/cairn /, "lost"],
  [/^POST \S+\/subdomain/, "refused"],
  [/^PUT \S+\/schedules/, "refused"],
];

it("goes on after a failure at each step, with the storage and the secrets that it first made", async () => {
  const account = await startAccount();
  const { state } = account;
  const url = await account.address("cairn");
  const saved = () =>
    ["admin-token", "signing-key"].map((name) => {
      const path = join(account.home, ".config/cairn/deployments/cairn", state.databases[0].uuid, name);
      return { mode: statSync(path).mode & 0o777, text: readFileSync(path, "utf8").trim() };
    });
  let atFirstUpload;
  let output = "";
  for (const [step, how] of STEPS) {
    account.intercept = async (call, answer) => {
      if (call.startsWith("PUT /workers/scripts/cairn ")) atFirstUpload ??= saved();
      if (!step.test(call)) return undefined;
      if (how === "lost") await answer();
      return fault();
    };
    const { code, stdout, stderr } = await account.deploy("--url", url);
    expect({ step, code, stderr }).toEqual({ step, code: 3, stderr: expect.stringContaining("An injected fault") });
    output += stdout + stderr;
  }

  const answers = [new Response("Not yet", { status: 404 }), Response.json({ version: "1.0.0" })];
  answers.push(Response.json({ code: "ERR_HISTORY_DAMAGED", message: "Damaged." }, { status: 503 }));
  account.intercept = (call) => (call.startsWith("GET /health") ? answers.shift() : undefined);
  expect(await account.deploy("--url", url)).toMatchObject({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("/health fails"),
  });
  expect(await account.deploy("--url", url)).toMatchObject({ code: 0 });

  const { CAIRN_ADMIN_TOKEN, CAIRN_SIGNING_KEY } = account.bindings("cairn");
  expect(atFirstUpload).toEqual([CAIRN_ADMIN_TOKEN, CAIRN_SIGNING_KEY].map(({ text }) => ({ mode: 0o600, text })));
  expect(saved()).toEqual(atFirstUpload);
  for (const { text } of atFirstUpload) expect(output).not.toContain(text);
  expect([state.databases, state.namespaces, state.buckets].map(({ length }) => length)).toEqual([1, 1, 1]);
  expect(state.workers.cairn).toMatchObject({ subdomain: { enabled: true }, schedules: [{ cron: "* * * * *" }] });
  await restClient(fetch, url, CAIRN_ADMIN_TOKEN.text).task("t");
});

it("takes no failed lookup for a thing that is not there", async () => {
  const account = await startAccount();
  const url = await account.address("cairn");
  account.state.databases.push({ name: "cairn", uuid: "found" });
  for (const lookup of ["/settings ", "/workers/scripts ", "/r2/", "/d1/database ", "/kv/", "/query "]) {
    account.intercept = (call) => (call.includes(lookup) ? refuse(10000, "Authentication error", 404) : undefined);
    const { code, stderr } = await account.deploy("--url", url);
    expect({ lookup, code, stderr }).toEqual({
      lookup,
      code: 3,
      stderr: expect.stringContaining("Authentication error"),
    });
  }
  expect(account.writes()).toEqual([]);
});
