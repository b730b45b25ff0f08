// What `cairn verify` makes of a history whose bytes are all signed.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { parseSigner } from "../../src/core/proof/note.ts";
import { formatLines, parseLines } from "../support/client.ts";
import { cairn, newFile, newFolder, SECRETS } from "../support/node.ts";
import { canonical, merkleRoot } from "../support/reference.ts";
import { startRuntime } from "../support/runtime.ts";
import { webhookClient } from "../support/webhooks.ts";

const COMMIT = "a".repeat(40);
let server;
let key;
let signer;
let text;
let taskProof;
let recordProofs;

/** Indexes: 0-1 tokens, 2 policy, 3 t made, 4 claim, 5-6 thoughts, 7 patch, 8 ci, 9 approval, 10 DONE, 11 other made, 12 its thought. */
beforeAll(async () => {
  server = await startRuntime();
  const { admin } = server;
  const [agent, lead] = [await admin.as("agent"), await admin.as("lead")];
  await lead.put("/projects/p", { gates: ["ci", "approval"] });
  await agent.task("t", { project_id: "p", title: "Ship\u001b[2J" });
  const { claim_id } = (await agent.post("/claims")).claim;
  await agent.batch("t", ["The plan", "The reason"]);
  await agent.patch("/tasks/t", { commit: COMMIT, claim_id });
  await webhookClient(fetch, server.url, SECRETS).report({
    commit: COMMIT,
    status: "success",
    url: "https://ci.example/private",
  });
  await lead.post("/tasks/t/approval", { commit: COMMIT });
  await agent.patch("/tasks/t", { status: "DONE", claim_id });
  await agent.task("other", { title: "private" });
  const record = await agent.think("other", "private");
  [key, text] = [await admin.get("/log/key"), await admin.get("/export")];
  taskProof = await admin.get("/tasks/t/proof");
  signer = await parseSigner(readFileSync(join(server.data, "signing-key"), "utf8").trim());

  recordProofs = [];
  for (let index = record.log_index; recordProofs.length < 2; ) {
    index = (await admin.post("/redactions", { index, reason: "leak" })).log_index;
    recordProofs.push(await admin.get(`/thoughts/${record.id}/proof`));
  }
});

async function verify(content) {
  const file = newFile(typeof content === "string" ? content : JSON.stringify(content));
  const { code, stdout } = await cairn(["verify", file, "--key", key, "--json"]);
  return { code, ...JSON.parse(stdout) };
}

/** As the holder of the key could do it. */
async function signedAgain(changes) {
  const [header, ...lines] = parseLines(text).slice(0, -1);
  for (const [index, fields] of Object.entries(changes)) Object.assign(lines[index].entry, fields);
  const root = merkleRoot(lines.map(({ entry }) => canonical(entry)));
  return formatLines([header, ...lines, { checkpoint: await signCheckpoint({ size: lines.length, root }, signer) }]);
}

describe("cairn verify, on rules", () => {
  it.each([
    [
      "an agent's approval of its own task",
      { 9: { actor: "agent" } },
      [
        [9, "role"],
        [10, "gate"],
      ],
    ],
    ["a red check", { 8: { status: "failure" } }, [[10, "gate"]]],
    [
      "a task made without its project's gates",
      { 3: { gates: [] } },
      [
        [3, "policy"],
        [10, "gate"],
      ],
    ],
    ["a write past another's lease", { 7: { actor: "lead" } }, [[7, "lease"]]],
    ["an actor with no token", { 5: { actor: "ghost" } }, [[5, "role"]]],
    ["a return to older rules", { 12: { rules: undefined } }, [[12, "rules"]]],
    ["a malformed entry", { 4: { expires_at: 5 } }, [[4, "shape"]]],
  ])("exits 1 on %s, and lists each broken rule", async (_name, changes, expected) => {
    const { code, valid, broken_rules, size } = await verify(await signedAgain(changes));
    expect([code, valid, size, broken_rules.map(({ index, rule }) => [index, rule])]).toEqual([1, false, 13, expected]);
  });

  it("tells a broken rule from damage, and says what it could not judge", async () => {
    const { stdout } = await cairn([
      "verify",
      newFile(await signedAgain({ 7: { actor: "lead" }, 12: { rules: 4 } })),
      "--key",
      key,
    ]);
    expect(stdout).toMatch(
      /^NOT VALID\. Nothing was changed.*RULE BROKEN at index 7, task t \(lease\).*Not judged: 1 entry.*a lead should review/s,
    );
    expect(await verify(await signedAgain({ 12: { rules: 4, actor: "ghost" } }))).toMatchObject({
      code: 3,
      valid: null,
      not_judged_count: 1,
    });
  });
});

it("cairn why exits 1 on a proof with a broken rule, and shows no approval that broke one", async () => {
  const [, ...lines] = parseLines(await signedAgain({ 9: { actor: "agent" } }));
  const { checkpoint } = lines.pop();
  const pathOf = (leaves, index) => {
    if (leaves.length === 1) return [];
    const split = 2 ** Math.ceil(Math.log2(leaves.length) - 1);
    const [left, right] = [leaves.slice(0, split), leaves.slice(split)];
    return index < split
      ? [...pathOf(left, index), merkleRoot(right)]
      : [...pathOf(right, index - split), merkleRoot(left)];
  };
  const leaves = lines.map(({ entry }) => canonical(entry));
  const included = (line) => ({
    ...line,
    entry: lines[line.index].entry,
    inclusion: pathOf(leaves, line.index).map((hash) => hash.toString("base64")),
  });
  const proof = {
    ...taskProof,
    checkpoint,
    entries: taskProof.entries.map(included),
    related: taskProof.related.map(included),
  };
  const claim = await server.admin.get(`/commits/${COMMIT}`);
  const dishonest = createServer(({ url }, outgoing) =>
    outgoing.end(JSON.stringify(url.includes("/proof") ? proof : claim)),
  );
  await once(dishonest.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => dishonest.close().closeAllConnections());
  const env = { ...server.env, CAIRN_URL: `http://127.0.0.1:${dishonest.address().port}` };
  expect(await cairn(["why", COMMIT, "--key", key], { env })).toEqual({
    code: 1,
    stdout: expect.stringMatching(
      /NOT VALID.*RULE BROKEN at index 9, task t \(role\).*Approvals: +none in Cairn.*a lead should review/s,
    ),
    stderr: "",
  });
});

describe("cairn verify, on what nothing signs", () => {
  const withFields = (line, fields) =>
    formatLines(parseLines(text).map((value, at) => (at === line ? { ...value, ...fields } : value)));

  it("refuses a field that could pass for a signed one, and names any other", async () => {
    const [proof] = recordProofs;
    for (const file of [
      withFields(6, { Content: "forged" }),
      withFields(6, { actor: "bob" }),
      withFields(6, { cоntent: "forged, with a Cyrillic o" }),
      withFields(0, { "Task-ID": "t" }),
      withFields(14, { size: 99 }),
      { ...proof, content: "forged" },
      { ...proof, record: { ...proof.record, title: "forged" } },
    ]) {
      expect(await verify(file)).toMatchObject({ code: 1, cause: expect.stringContaining("could pass for") });
    }
    expect(await verify(withFields(6, { note: "n" }))).toMatchObject({ code: 0, unsigned_fields: ["note"] });
  });

  it("wants a redaction's reason, or the redaction that erased it", async () => {
    const [once, twice] = recordProofs;
    for (const [proof, code] of [
      [once, 0],
      [twice, 0],
      [{ ...once, redaction: { ...once.redaction, detail: null } }, 1],
      [{ ...twice, reason_redactions: [] }, 1],
    ]) {
      expect((await verify(proof)).code).toBe(code);
    }
  });
});

describe("a task's proof", () => {
  const edited = (change) => {
    const proof = structuredClone(taskProof);
    change(proof);
    return proof;
  };

  it("tells the task's story, and what it cannot show", async () => {
    const file = join(newFolder(), "proof.json");
    await cairn(["export", "--task", "t", "-o", file], { env: server.env });
    expect(readFileSync(file, "utf8")).not.toContain("private");
    const { code, stdout } = await cairn(["verify", file, "--key", key]);
    expect([code, stdout.includes("\u001b")]).toEqual([0, false]);
    expect(stdout).toMatch(
      /^Valid: task t was DONE as of entry #10 \(20\S+Z\); the log \S+ had \d+ entries\..*agent \(agent\) recorded a plan: "The reason".*lead \(lead\) approved commit/s,
    );
    expect(stdout).toMatch(
      /the thought #6 by agent, the check "build" #8 \(success\), the approval #9 by lead.*cannot show that the task has no later entry/s,
    );
    expect(await verify(await server.admin.get("/tasks/other/proof"))).toMatchObject({ code: 0, status: "INIT" });
    expect((await cairn(["export", "--task", "nope"], { env: server.env })).stderr).toContain("ERR_NOT_FOUND");
  });

  it.each([
    ["edited content", (proof) => Object.assign(proof.entries[2], { content: "x" }), "does not match its hash"],
    ["an edited title", (proof) => Object.assign(proof.entries[0].detail, { title: "x" }), "detail_hash"],
    ["blanked content", (proof) => Object.assign(proof.entries[2], { content: null }), "no redaction names it"],
    ["a changed approver", (proof) => Object.assign(proof.entries[5].entry, { actor: "x" }), "not in the signed tree"],
    ["an entry dropped from the middle", (proof) => proof.entries.splice(4, 1), "dropped or reordered"],
    ["the first entry dropped", (proof) => proof.entries.shift(), "dropped or reordered"],
    ["swapped entries", (proof) => proof.entries.reverse(), "dropped or reordered"],
    ["another task's name", (proof) => Object.assign(proof, { task_id: "other" }), "not of task other"],
    ["a raised role", (proof) => Object.assign(proof.related[0].entry, { role: "lead" }), "not in the signed tree"],
    ["a moved index", (proof) => Object.assign(proof.related[3], { index: 7 }), "not in the signed tree"],
    ["a doubled line", (proof) => proof.related.push(proof.related[0]), "twice"],
    ["a forged summary", (proof) => Object.assign(proof, { status: "CANCELLED" }), "could pass for"],
    [
      "a forged checkpoint",
      (proof) => Object.assign(proof, { checkpoint: proof.checkpoint.replace("\n13\n", "\n12\n") }),
      "signature",
    ],
  ])("exits 1 on %s", async (_name, change, cause) => {
    const result = await verify(edited(change));
    expect([result.code, result.cause ?? result.broken_rules[0].message]).toEqual([1, expect.stringContaining(cause)]);
  });

  it.each([
    ["an agent's token", 0, 'the token "agent"'],
    ["a lead's token", 1, 'the token "lead"'],
    ["the policy", 2, "rests on entry 2"],
    ["the CI result", 3, "rests on entry 8"],
  ])("says that it lacks entries, and accuses nobody, without %s", async (_name, position, what) => {
    const file = newFile(JSON.stringify(edited((proof) => proof.related.splice(position, 1))));
    const { code, stdout, stderr } = await cairn(["verify", file, "--key", key]);
    expect([code, stdout]).toEqual([1, ""]);
    expect(stderr).toMatch(new RegExp(`^INCOMPLETE: the proof lacks entries: .*${what}`));
    expect(stderr).toMatch(/\nGet a new proof from the server.*ask an auditor/);
  });
});
