import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { times } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";
import { partOf, readWhole, said } from "../support/transcripts.ts";

const PARTS = "/tasks/t/transcripts";
const contents = ({ admin }) => Promise.all([admin.get("/tasks/t"), admin.records(), readWhole(admin, `${PARTS}/run`)]);

it("restores a lost deployment from its bucket alone, and leaves the older log's backup whole", async () => {
  const lost = await startRuntime();
  const key = (await lost.admin.get("/log/key")).trim();
  const lead = await lost.admin.as("lead");
  await lead.task("t");
  await lead.batch(
    "t",
    times(20, (number) => `Thought ${number}\n\u2028é😀`),
  );
  await lost.cron();
  const { log_index } = await lead.post(PARTS, partOf(0, [said("Secret")]));
  await lost.cron();
  const before = await contents(lost);
  await lost.stop();

  const data = newFolder();
  cpSync(join(lost.data, "r2"), join(data, "r2"), { recursive: true });
  const fresh = await startRuntime({ data });
  const run = (...args) => cairn(args, { env: fresh.env });
  const [file, again, oldLog] = [join(data, "backup"), join(data, "again"), key.split("+")[0]];
  await fresh.cron();
  const { stdout: list } = await run("backup", "list");
  expect(list).toContain(`${oldLog} (older log): 23 entries`);
  expect(list).toContain(`verifier key ${key} `);
  expect(await run("backup", "get", "-o", file)).toMatchObject({ code: 0 });
  expect(await run("restore", file, "--key", key)).toMatchObject({ code: 0 });
  expect(await contents(fresh)).toEqual(before);
  expect(await exportAndVerify(fresh)).toMatchObject({ code: 0, size: 24 });

  const { warning } = await fresh.admin.post("/redactions", { index: log_index, reason: "Leak" });
  expect(warning).toContain("Backups of earlier logs keep its text");
  await fresh.cron();
  expect((await run("backup", "get", "-o", again)).stderr).toContain(`--log can pick: ${oldLog}.`);
  expect(readFileSync(again, "utf8")).toBe(await fresh.admin.get("/export"));
  await run("backup", "get", "--log", oldLog, "-o", again);
  expect(readFileSync(again, "utf8")).toBe(readFileSync(file, "utf8"));

  expect(await run("backup", "get", "--log", "other")).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("no backup of"),
  });
  expect(await run("backup", "list", "--token", lead.token)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("ERR_FORBIDDEN"),
  });
});
