import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, ran, readWhole, said, used } from "../support/transcripts.ts";

const PARTS = "/tasks/t/transcripts";
const COMMIT = "c".repeat(40);
const nested = (depth) => (depth === 0 ? "deep" : [nested(depth - 1)]);
let server, key;

async function exported(from, ...flags) {
  const file = join(newFolder(), "export");
  expect(await cairn(["export", "-o", file, ...flags], { env: from.env })).toMatchObject({ code: 0 });
  return file;
}

beforeAll(async () => {
  server = await startRuntime();
  const { admin } = server;
  key = await admin.get("/log/key");
  await admin.task("t");
  const first = [said("Fix it\nnow", "prompt"), ran("npm test", { failed: true, output: "\u001b[2Jboom" })];
  await admin.post(PARTS, partOf(0, first, { usage: [used({ cost_micros: 250_000 })] }));
  const { log_index } = await admin.post(PARTS, partOf(1, [said("Secret")]));
  await admin.post("/redactions", { index: log_index, reason: "A key" });
  // As deep as a body may be, so that a restore could not carry it inside its own.
  await admin.post(PARTS, partOf(3, [ran("x", { input: nested(61) })], { commits: [COMMIT] }));
});

describe("the terminal", () => {
  it("sums a transcript up in one line of a task's history and of its proof", async () => {
    const summary =
      /admin.* ran claude, as transcript run: 4 events; 1,000 tokens in, 50 out, \$0.25; committed c{12}/g;
    const shown = (await cairn(["show", "t"], { env: server.env })).stdout;
    expect([shown.match(summary).length, shown]).toEqual([
      1,
      expect.stringMatching(/Used: +1,000 tokens in.*1 part missing/s),
    ]);
    const { code, stdout } = await cairn(["verify", await exported(server, "--task", "t"), "--key", key]);
    expect([code, stdout.match(summary).length]).toEqual([0, 1]);
    expect(stdout).toContain("The events of 3 transcript parts were not checked.");
  });

  it("prints a transcript with its gaps, and no control character", async () => {
    const print = (...flags) => cairn(["transcript", "t", ...flags], { env: server.env });
    expect((await print()).stdout).toMatch(
      /prompt\n {4}Fix it\n {4}now\n.*FAILED Bash {2}npm test\nPart 1 got redacted.\nPart 2 never arrived.\n/,
    );
    expect((await print("run", "--full")).stdout).toContain("    \\u001b[2Jboom");
    expect(JSON.parse((await print("--json")).stdout).events).toHaveLength(3);
    expect(await print("other")).toMatchObject({ code: 2, stderr: expect.stringContaining("It has: run.") });
  });
});

describe("a restore", () => {
  it("brings the events back, more of them than one request stores", async () => {
    await server.admin.task("many");
    await Promise.all(times(101, (part) => server.admin.post("/tasks/many/transcripts", partOf(part, [said("x")]))));
    const target = await startRuntime();
    expect(await cairn(["restore", await exported(server), "--key", key], { env: target.env })).toMatchObject({
      code: 0,
    });
    for (const path of [`${PARTS}/run`, "/tasks/many/transcripts/run"])
      expect(await readWhole(target.admin, path)).toEqual(await readWhole(server.admin, path));
    expect(await target.admin.get("/tasks/t")).toEqual(await server.admin.get("/tasks/t"));
    expect(await exportAndVerify(target)).not.toHaveProperty("unchecked_transcript_parts");
  });

  it("records parts without events as absent, which is no damage", async () => {
    const file = await exported(server, "--no-transcripts");
    expect(readFileSync(file, "utf8")).not.toContain("Fix it");
    const target = await startRuntime();
    const { stdout } = await cairn(["restore", file, "--key", key], { env: target.env });
    expect(stdout).toContain("were not checked");
    await target.admin.post(PARTS, partOf(4, [said("New")]));
    const { events, gaps } = await readWhole(target.admin, `${PARTS}/run`);
    expect([events, gaps.map(({ cause }) => cause)]).toEqual([
      [said("New")],
      ["absent", "redacted", "missing", "absent"],
    ]);
    expect(await target.admin.verify("t")).toMatchObject({ valid: true, unchecked_transcript_parts: 2 });
    expect(await exportAndVerify(target)).toMatchObject({ code: 0, unchecked_transcript_parts: expect.any(Number) });
  });
});
