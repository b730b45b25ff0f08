// Runs every command of docs/walkthrough.md, as a reader would.
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, it } from "vitest";
import { newFolder, run, startServer } from "../support/node.ts";

it("leads from an import to a verified DONE", { timeout: 180_000 }, async () => {
  const cwd = newFolder();
  const server = await startServer({ data: join(cwd, ".cairn"), env: { CAIRN_WEBHOOK_SECRET: undefined } });
  const blocks = readFileSync("docs/walkthrough.md", "utf8").matchAll(/^```sh\n(.*?)^```/gms);
  const script = [
    `npx() { shift; "${process.execPath}" "${resolve("dist/cli.js")}" "$@"; }`,
    ...[...blocks].map(([, commands]) => commands.replaceAll("http://127.0.0.1:8787", server.url)),
  ].join("\n");

  const { code, stdout, stderr } = await run(["bash", "-eu", "-c", script], {
    cwd,
    env: { CAIRN_URL: server.url, TMPDIR: cwd },
  });
  expect(code, stderr).toBe(0);
  expect(stdout).toContain("ERR_GATE_FAILED");
  expect(stdout).toContain("Refused, as it should be.");
  expect(stdout).toMatch(/Caught\.\n$/);
  const done = (await server.admin.history("shop-2")).at(-1);
  expect(done).toMatchObject({ actor: "builder", status: "DONE", evidence: { gates: ["ci", "approval"] } });
});
