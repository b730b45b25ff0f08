// A command that reports damage ends by saying what to do next, and who can do it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { ADVICE } from "../../src/core/model/advice.ts";
import { signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { generateKey, parseSigner } from "../../src/core/proof/note.ts";
import { cairn, newFile, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, said } from "../support/transcripts.ts";

const COMMIT = "a".repeat(40);
const PERIOD = ["--project", "p", "--since", "2000-01-01", "--until", "2999-01-01"];
let server, key, text, proof, checkpoint;

beforeAll(async () => {
  server = await startRuntime();
  const { admin } = server;
  for (const id of ["t", "row"]) await admin.task(id, { project_id: "p" });
  await admin.think("t", "Chose the queue");
  await admin.post("/tasks/t/transcripts", partOf(0, [said("Hello")]));
  await admin.patch("/tasks/t", { commit: COMMIT, status: "DONE" });
  [key, text, proof, checkpoint] = await Promise.all(
    ["/log/key", "/export", "/tasks/t/proof", "/log/checkpoint"].map((path) => admin.get(path)),
  );
});

const report = (...more) => ["report", ...more, ...PERIOD, "-o", newFolder(), "--key", key];

/** The command must fail, and give each piece of `advice` once and no other. */
async function expectAdvice(args, ...advice) {
  const { code, stderr } = await cairn(args, { env: server.env });
  const given = Object.values(ADVICE).flatMap((each) => Array(stderr.split(each).length - 1).fill(each));
  expect.soft([code, given.sort()], `${args[0]}: ${stderr}`).toEqual([1, advice.sort()]);
}

it("asks for a fresh copy of a damaged file or report", async () => {
  const file = newFile(text.replace("the queue", "the stack"));
  const folder = join(newFolder(), "report");
  expect((await cairn(["report", ...PERIOD, "-o", folder], { env: server.env })).code).toBe(0);
  writeFileSync(join(folder, "index.html"), "Edited");
  for (const args of [["verify", file], ["verify", folder], ["restore", file], report(file)])
    await expectAdvice([...args, "--key", key], ADVICE.damagedFile);
  expect(JSON.parse((await cairn(["verify", file, "--key", key, "--json"])).stdout)).toMatchObject({
    error: expect.stringMatching(/^BROKEN at index 2/),
    next_step: expect.stringMatching(/^Do not rely on this copy.*an admin must run `cairn repair`/),
  });
});

it("allows that the auditor has the wrong key", async () => {
  const other = (await generateKey("cairn.test/other")).verifierKey;
  const watch = (state) => ["watch", "--state", state];
  for (const args of [
    ["verify", newFile(text)],
    ["why", COMMIT],
    watch(newFile(checkpoint)),
    watch(join(newFolder(), "new")),
  ])
    await expectAdvice([...args, "--key", other], ADVICE.otherKey);
});

it("offers no repair for what contradicts a kept checkpoint, and no fresh copy of one that is damaged", async () => {
  const signer = await parseSigner(readFileSync(join(server.data, "signing-key"), "utf8").trim());
  const signed = async (size) => newFile(await signCheckpoint({ size, root: new Uint8Array(32) }, signer));
  const size = Number(checkpoint.split("\n")[1]);
  const verify = (content, since) => ["verify", newFile(content), "--key", key, "--since", since];
  const fork = await signed(size);
  await expectAdvice(verify(text, fork), ADVICE.contradiction);
  await expectAdvice(verify(JSON.stringify(proof), fork), ADVICE.contradiction);
  await expectAdvice(["watch", "--key", key, "--state", fork], ADVICE.contradiction, ADVICE.serversCheckpoint);
  await expectAdvice(verify(text, await signed(size + 1)), ADVICE.shorterExport);
  await expectAdvice(verify(text, newFile(checkpoint.replace(`\n${size}\n`, "\n1\n"))), ADVICE.damagedCheckpoint);
});

// It comes last, since it damages the server.
it("sends an admin to repair the server", async () => {
  const { results } = await server.sql("SELECT name FROM sqlite_master WHERE type = 'trigger'");
  await server.sql(
    ...results.map(({ name }) => `DROP TRIGGER ${name}`),
    "UPDATE thought_records SET content = 'Edited'",
  );
  for (const args of [["why", COMMIT], report()]) await expectAdvice(args, ADVICE.damagedAnswer, ADVICE.repair);

  await server.sql(
    "UPDATE tasks SET gates = '[oops' WHERE id = 'row'",
    "UPDATE ledger SET entry = json_set(entry, '$.actor', 'x') WHERE kind = 'transcript'",
  );
  await server.admin.verify();
  const refused = [
    ["show", "row"],
    ["approve", "row", "--yes"],
    ["comment", "t", "Hello"],
    ["transcript", "t"],
    ["export"],
    ["why", COMMIT],
    ["watch", "--key", key, "--state", newFile(checkpoint)],
  ];
  for (const args of refused) await expectAdvice(args, ADVICE.repair);
});
