// The log page, on a server whose query budget makes verification take steps and cuts a long export.
import { copyFileSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { download, follow, press, signIn, startWorker, text, texts } from "../support/browser.ts";
import { times } from "../support/client.ts";
import { cairn, newFolder, run } from "../support/node.ts";
import { startWitness } from "../support/witness.ts";

const { signingKey, verifierKey } = await generateKey("cairn.test/log-page");
const installed = newFolder();
let server, admin;

beforeAll(async () => {
  const witness = await startWitness("outsider", verifierKey);
  const policy = [`log ${verifierKey}`, witness.line, "quorum outsider"].join("\n");
  server = await startWorker({ CAIRN_SIGNING_KEY: signingKey, CAIRN_WITNESS_POLICY: policy, CAIRN_QUERY_BUDGET: "1" });
  ({ admin } = server);
  await admin.task("t");
  await admin.batch("t", times(70, String));
  mkdirSync(join(installed, "node_modules/.bin"), { recursive: true });
  symlinkSync(resolve("dist/cli.js"), join(installed, "node_modules/.bin/cairn"));
});

const paste = (command) =>
  run(["sh", "-c", command], { cwd: installed, env: { CAIRN_TOKEN: admin.token, npm_config_offline: "true" } });

async function verifyToTheEnd(page) {
  await press(page, "Verify now");
  let steps = 1;
  for (; (await page.getByText("Go on verifying").count()) > 0; steps++) await press(page, "Go on verifying");
  return steps;
}

describe("the log page", () => {
  let verifyCommand;

  it("shows its witnesses, a key that is copied alone, and a command that works as pasted", async () => {
    await admin.get("/log/checkpoint?witnessed=true");
    const page = await signIn(server, { path: "/ui/log" });
    expect(await text(page, "#witnesses li")).toMatch(/outsider cosigned\s+It vouched for 71 of 71 entries/);
    await page.getByText(verifierKey, { exact: true }).click();
    expect((await page.evaluate(() => getSelection().toString())).trim()).toBe(verifierKey);
    await verifyToTheEnd(page);
    expect(await text(page, "[role=status]")).toContain("The history holds");
    copyFileSync(await download(page, "Download export"), join(installed, "cairn-export.jsonl"));
    verifyCommand = await text(page, "#export > pre");
    expect(await paste(verifyCommand)).toMatchObject({ code: 0 });
  });

  it("offers an export that its witness has cosigned", async () => {
    await admin.task("unwitnessed");
    const page = await signIn(server, { path: "/ui/log" });
    expect(readFileSync(await download(page, "Download witnessed export"), "utf8")).toContain(
      "— witness.test/outsider",
    );
  });

  it("is matched by a task's proof", async () => {
    const page = await signIn(server, { path: "/ui/tasks/t" });
    expect(await cairn(["verify", await download(page, "Download proof"), "--key", verifierKey])).toMatchObject({
      code: 0,
    });
  });

  it("gives the command in place of an export that would be cut", async () => {
    await admin.task("big");
    for (const _half of "12")
      await admin.batch(
        "big",
        times(40, () => "x".repeat(60_000)),
      );
    const page = await signIn(server, { path: "/ui/log" });
    await follow(page, "Download export");
    expect(await text(page, "h1")).toContain("too large");
    expect(await paste(`rm cairn-export.jsonl && ${await text(page, "pre")} && ${verifyCommand}`)).toMatchObject({
      code: 0,
    });
  });

  it("lists on its last step what every step found, and says how much it leaves out", async () => {
    const last = await admin.think("big");
    await server.tamper(`UPDATE thought_records SET content = 'Forged' WHERE task_id = 't' OR id = '${last.id}'`);
    const page = await signIn(server, { path: "/ui/log" });
    expect(await verifyToTheEnd(page)).toBeGreaterThan(1);
    const findings = await texts(page, ".findings li");
    expect([findings.length, findings[0], findings.at(-1)]).toEqual([
      71,
      "Entry 1, task t: This thought was changed after it was recorded.",
      expect.stringContaining(`Entry ${last.log_index}, task big`),
    ]);

    await follow(page, "Entry 1, task t");
    await page.goBack();
    expect(await texts(page, ".findings li")).toEqual(findings);

    await admin.task("more");
    await admin.batch("more", times(340, String));
    await server.tamper("UPDATE thought_records SET content = 'Forged' WHERE task_id = 'more'");
    await verifyToTheEnd(page);
    expect(await text(page, "[role=status]")).toMatch(/Damaged thoughts: 411.*11 more findings are not listed/s);
  });
});
