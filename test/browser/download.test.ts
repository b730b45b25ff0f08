// A browser keeps an export only if it is whole.
import { readdirSync, readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { download, follow, signIn, startWorker, text } from "../support/browser.ts";
import { times } from "../support/client.ts";
import { cairn, newFile, newFolder } from "../support/node.ts";

/** A history of several pages, with a way to damage an entry of the last. */
async function startLongHistory(batches) {
  const server = await startWorker();
  await server.admin.task("t");
  for (let batch = 0; batch < batches; batch++)
    await server.admin.batch(
      "t",
      times(40, () => "x".repeat(60_000)),
    );
  const { log_index } = await server.admin.think("t");
  // The log looks at its newest entry before any export, so damage there would never get as far as the stream.
  await server.admin.think("t");
  const damage = () =>
    server.tamper(`UPDATE ledger SET entry = replace(entry, 'admin', 'other') WHERE idx = ${log_index}`);
  return { ...server, damage, index: log_index };
}

it("saves the same bytes as the API gives, and shows a damaged entry in place of a file", async () => {
  const server = await startLongHistory(2);
  const page = await signIn(server, { path: "/ui/log" });
  const saved = readFileSync(await download(page, "Download export"), "utf8");
  expect(saved === (await server.admin.get("/export"))).toBe(true);
  await server.damage();
  await follow(page, "Download export");
  expect(await text(page, "[role=alert]")).toContain(String(server.index));
});

it("fails a download that breaks off after it began", async () => {
  const server = await startLongHistory(8);
  const page = await signIn(server, { path: "/ui/log" });
  const cdp = await page.context().newCDPSession(page);
  // The browser reads none of the reply until the entry is damaged, so the server cannot have got that far.
  await cdp.send("Fetch.enable", { patterns: [{ urlPattern: "*/export", requestStage: "Response" }] });
  cdp.on("Fetch.requestPaused", async ({ requestId }) => {
    await server.damage();
    await cdp.send("Fetch.continueResponse", { requestId });
  });
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByText("Download export").click()]);
  expect(await file.failure()).not.toBeNull();
});

it("ends the API's export in an error and no checkpoint, which does not verify", async () => {
  const server = await startLongHistory(2);
  const key = await server.admin.get("/log/key");
  await server.damage();
  const cut = await server.admin.get("/export");
  expect(JSON.parse(cut.trimEnd().split("\n").at(-1)).error.code).toBe("ERR_LOG_DIVERGED");
  expect((await cairn(["verify", newFile(cut), "--key", key])).code).toBe(1);
});

it.each([[["-o", "export.jsonl"]], [[]]])("makes `cairn export` with %j fail, and leave no file", async (flags) => {
  const server = await startLongHistory(2);
  await server.damage();
  const [cwd, env] = [newFolder(), { CAIRN_URL: server.url, CAIRN_TOKEN: server.admin.token }];
  const { code, stdout, stderr } = await cairn(["export", ...flags], { cwd, env });
  expect([code > 0, stdout.includes('{"checkpoint"'), readdirSync(cwd)]).toEqual([true, false, []]);
  expect(stdout.includes('{"index"')).toBe(flags.length === 0);
  expect(stderr).toContain(String(server.index));
});
