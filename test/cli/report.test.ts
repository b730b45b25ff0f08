// `cairn report` from a server and from an export, and `cairn verify` on its folder.
import { appendFileSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { proofPath } from "../../src/cli/report/folder.ts";
import { generateKey } from "../../src/core/proof/note.ts";
import { restClient } from "../support/client.ts";
import { cairn, newFile, newFolder, SECRETS } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, said } from "../support/transcripts.ts";
import { webhookClient } from "../support/webhooks.ts";

const TITLE = '=1+1;@x "<script>alert(1)</script>" é';
const ALWAYS = ["--since", "2000-01-01", "--until", "3000-01-01"];
let [server, env, served, made, exported] = [];

const textOf = (folder, name) => readFileSync(join(folder, name), "utf8");
const edit = (name, change) => (folder) => writeFileSync(join(folder, name), change(textOf(folder, name)));

async function report(args, folder = newFolder()) {
  const ran = await cairn(["report", "--project", "pay", "-o", folder, "--json", ...args], { env });
  return { ...ran, folder, result: JSON.parse(ran.stdout || "{}") };
}

function verifyAfter(change) {
  const folder = newFolder();
  cpSync(served, folder, { recursive: true });
  change(folder);
  return cairn(["verify", folder], { env });
}

beforeAll(async () => {
  server = await startRuntime();
  const tokenOf = async (body) => (await server.admin.post("/tokens", body)).token;
  const { invite_url } = await server.admin.post("/tokens", { name: "ada", role: "lead", invite: true });
  const welcome = await fetch(invite_url, {
    method: "POST",
    headers: { Origin: server.url },
    body: new URLSearchParams(),
  });
  const ada = restClient(fetch, server.url, /cairn_[\w-]{20,}/.exec(await welcome.text())[0]);
  const agent = restClient(fetch, server.url, await tokenOf({ name: "bot", role: "agent", owner: "ada" }));
  async function finish(id, { fields, during, transcript = true } = {}) {
    await agent.post("/tasks", { id, title: id, project_id: "pay", ...fields });
    const thought = await agent.post(`/tasks/${id}/thoughts`, { type: "decision", content: `Why ${id}` });
    if (transcript) await agent.post(`/tasks/${id}/transcripts`, partOf(0, [said("Done")]));
    await during?.(`/tasks/${id}`, thought);
    await agent.patch(`/tasks/${id}`, { status: "DONE" });
  }
  const [forge, commit] = [webhookClient(fetch, server.url, SECRETS), "b".repeat(40)];
  await server.admin.put("/projects/pay", { required_checks: ["build"] });
  await finish("007", {
    fields: { title: TITLE, gates: ["ci"] },
    async during(path) {
      await agent.patch(path, { commit });
      await forge.report({ commit, status: "success" });
    },
  });
  await forge.pull({ number: 1, state: "merged", head: commit, landed: "c".repeat(40) });
  await finish("elsewhere", { fields: { project_id: "other" } });
  await agent.post("/tasks", { id: "open", title: "Open", project_id: "pay" });
  await finish("ungated", { fields: { gates: ["ci"] }, during: (path) => ada.patch(path, { gates: [] }) });
  await finish("forced", {
    async during(path) {
      await agent.post("/claims", { task_id: "forced" });
      await ada.remove(`${path}/claim?force=true`);
    },
  });
  await finish("owned", {
    async during(path) {
      await agent.patch(path, { status: "VERIFY" });
      await ada.post(`${path}/approval`, {});
    },
  });
  for (const id of ["twin-1", "twin-2"])
    await finish(id, { during: (path) => agent.patch(path, { commit: "a".repeat(40) }) });
  await finish("silent", { transcript: false });
  await finish("redacted", {
    during: (_, { log_index }) => server.admin.post("/redactions", { index: log_index, reason: "A secret" }),
  });
  await finish("huge", {
    async during(path) {
      const records = Array(15).fill({ type: "analysis", content: "x".repeat(60_000) });
      for (let batch = 0; batch < 8; batch++) await agent.post(`${path}/thoughts/batch`, { records });
    },
  });
  env = {
    CAIRN_URL: server.url,
    CAIRN_TOKEN: await tokenOf({ name: "audit", role: "auditor", projects: ["pay"] }),
    CAIRN_VERIFIER_KEY: await server.admin.get("/log/key"),
  };
  exported = newFile("");
  await cairn(["export", "-o", exported], { env: server.env });
  made = await report(ALWAYS);
  served = made.folder;
});

it("lists each exception of a project's finished tasks, for an auditor who sees only that project", async () => {
  expect(made.result).toMatchObject({ valid: true, task_count: 8 });
  expect(made.result.exceptions.map(({ task_id, kind }) => `${task_id} ${kind}`).sort()).toEqual([
    "forced forced_claim",
    "huge too_large",
    "owned owner_approval",
    "redacted redaction",
    "silent no_transcript",
    "twin-1 shared_commit",
    "twin-2 shared_commit",
    "ungated gate_removed",
  ]);
  const page = textOf(served, "index.html");
  expect(page).toContain("could have left one out");
  expect(page).not.toMatch(/<script|(href|src)="http|Why redacted|Why elsewhere/);
  expect(page).toMatch(/build: success.*#1, merged/s);
  expect(page).toContain("&#60;script&#62;");
  expect(textOf(served, "tasks.csv")).toContain(`"'007",,"'=1+1;'@x ""<script>alert(1)</script>"" é","DONE"`);
  expect((await cairn(["verify", served], { env })).stdout).toMatch(/^Valid: 8 proven tasks of project pay/);
});

it("makes the same proofs and table from an export, and refuses one that was changed", async () => {
  const { folder } = await report([exported, ...ALWAYS, "--url", server.url, "--token", "unused"]);
  expect(textOf(folder, "tasks.csv")).toBe(textOf(served, "tasks.csv"));
  expect(textOf(folder, "index.html")).toContain("is complete");
  const proofIn = (where, name) => JSON.parse(textOf(where, `proofs/${name}`), (_, value) => value ?? undefined);
  for (const name of readdirSync(join(served, "proofs"))) expect(proofIn(folder, name)).toEqual(proofIn(served, name));
  expect((await cairn(["verify", folder], { env })).code).toBe(0);

  const changed = await report([newFile(readFileSync(exported, "utf8").replace("Why owned", "Why not")), ...ALWAYS]);
  expect([changed.code, readdirSync(changed.folder)]).toEqual([1, []]);
});

it("says so when it had only the server's word for the key", async () => {
  const args = ["report", "--project", "other", ...ALWAYS, "-o", newFolder()];
  expect((await cairn(args, { env: server.env })).stdout).toMatch(/1 proven task.*key that the server gave/s);
});

it("takes in the start of a period, and leaves out its end", async () => {
  const { finished_at } = await server.admin.get("/tasks/silent");
  for (const source of [[], [exported]]) {
    const before = await report([...source, "--since", "2000-01-01", "--until", finished_at]);
    const after = await report([...source, "--since", finished_at, "--until", "3000-01-01"]);
    expect([before.result.task_count, after.result.task_count]).toEqual([6, 2]);
  }
});

it.each([
  ["tasks.csv", edit("tasks.csv", (text) => text.replace('"gate_removed"', ""))],
  ["index.html", edit("index.html", (text) => text.replace("ada approved", "eve approved"))],
  ["index.html", (folder) => appendFileSync(join(folder, "index.html"), "<p>All is well.")],
  ["tasks.csv", (folder) => rmSync(join(folder, proofPath("silent")))],
  [proofPath("owned"), edit(proofPath("owned"), (text) => text.replace("Why owned", "Why not"))],
  ["project and period", edit("report.json", (text) => text.replace('"pay"', '"other"'))],
  ["lacks report.json", (folder) => rmSync(join(folder, "report.json"))],
])("finds a change, and names %s", async (named, change) => {
  expect(await verifyAfter(change)).toMatchObject({ code: 1, stderr: expect.stringContaining(named) });
});

it("gives no verdict on a page that another release may have worded differently", async () => {
  const ran = await verifyAfter((folder) => {
    edit("report.json", (text) => text.replace(/"cairn": ".*"/, '"cairn": "0.9.0"'))(folder);
    edit("index.html", (text) => text.replace("Worked by", "Done by"))(folder);
  });
  expect(ran).toMatchObject({ code: 3, stderr: expect.stringContaining("cairn 0.9.0") });
});

it("accepts other line ends, and refuses another key, a used folder and a bad period", async () => {
  expect((await verifyAfter(edit("index.html", (text) => text.replaceAll("\n", "\r\n")))).code).toBe(0);
  expect((await cairn(["verify", served, "--key", (await generateKey("other")).verifierKey])).code).toBe(1);
  expect((await cairn(["verify", newFolder()], { env })).code).toBe(2);
  expect((await report(ALWAYS, served)).result.error).toContain("not empty");
  expect((await report(["--since", "2026-01-01", "--until", "2026-01-01"])).code).toBe(2);
  expect((await report(["--since", "2026-02-30", "--until", "2027-01-01"])).code).toBe(2);
});
