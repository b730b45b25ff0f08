import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { startAccount } from "../support/cloudflare.ts";
import { exportAndVerify, newFolder, run, startServer } from "../support/node.ts";

const NPX_CAIRN = ["npx", "--no", "--", "cairn"];

async function packed() {
  const folder = newFolder();
  expect(await run(["npm", "pack", "--pack-destination", folder], { cwd: process.cwd() })).toMatchObject({ code: 0 });
  return join(folder, readdirSync(folder)[0]);
}

describe("installed in an empty folder", () => {
  it.each([
    ["npm pack", packed],
    ["a git URL of the last commit", () => `git+file://${process.cwd()}`],
  ])("from %s, it serves, exports, verifies and deploys", { timeout: 600_000 }, async (_name, source) => {
    const cwd = newFolder();
    writeFileSync(join(cwd, "package.json"), "{}");
    expect(await run(["npm", "install", await source()], { cwd })).toMatchObject({ code: 0 });
    const server = await startServer({ command: NPX_CAIRN, cwd });
    await server.admin.task("t");
    await server.admin.think("t");
    expect((await fetch(`${server.url}/ui/sign-in`)).status).toBe(200);
    expect(await exportAndVerify(server, NPX_CAIRN, cwd)).toMatchObject({ code: 0, size: 2 });
    const account = await startAccount({ command: [process.execPath, join(cwd, "node_modules/.bin/cairn")] });
    expect(await account.deploy("--url", await account.address("cairn"))).toMatchObject({ code: 0 });
  });
});
