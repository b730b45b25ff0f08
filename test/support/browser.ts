// Drives the web view in Chromium. A file that imports this gets one browser.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect } from "vitest";
import { runSql } from "../../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../../src/cli/server/runtime.ts";
import { generateKey } from "../../src/core/proof/note.ts";
import { restClient } from "./client.ts";
import { newFolder, SECRETS } from "./node.ts";

const complaints = [];
const runtimes = [];
let browser;

beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
});

afterAll(() => Promise.all([browser.close(), ...runtimes.map((runtime) => runtime.dispose())]));

afterEach(async () => {
  await Promise.all(browser.contexts().map((context) => context.close()));
  expect(complaints.splice(0)).toEqual([]);
});

/** The built Worker, in this process, so that a test can edit D1 while it runs. */
export async function startWorker(settings = {}) {
  const CAIRN_SIGNING_KEY = (await generateKey("cairn.test/browser")).signingKey;
  const all = {
    ...SECRETS,
    CAIRN_LOCAL: "true",
    CAIRN_ADMIN_TOKEN: "browser-admin-token",
    CAIRN_SIGNING_KEY,
    ...settings,
  };
  const options = await runtimeOptions({ port: 0, data: newFolder(), settings: all });
  const runtime = launch({
    ...options,
    handleRuntimeStdio: (...streams) => streams.map((each) => each.resume()),
  });
  runtimes.push(runtime);
  const url = (await runtime.ready).origin;
  await migrate(runtime);
  const admin = restClient(fetch, url, all.CAIRN_ADMIN_TOKEN);

  /** Runs the statements as someone with write access to D1 would: after the log has seen the truth, with the triggers off. */
  async function tamper(...statements) {
    await admin.get("/log/checkpoint");
    const { results } = await runSql(runtime, { sql: "SELECT name, sql FROM sqlite_master WHERE type = 'trigger'" });
    const script = [
      ...results.map(({ name }) => `DROP TRIGGER ${name}`),
      ...statements,
      ...results.map(({ sql }) => sql),
    ];
    await runSql(runtime, ...script.map((sql) => ({ sql })));
  }
  return { url, admin, tamper, bucket: () => runtime.getR2Bucket("FILES", "cairn") };
}

export async function newPage(server, options = {}) {
  const context = await browser.newContext({ baseURL: server.url, viewport: { width: 1280, height: 760 }, ...options });
  context.setDefaultTimeout(20_000);
  context.on(
    "console",
    (message) => /Content Security Policy/i.test(message.text()) && complaints.push(message.text()),
  );
  context.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || complaints.push(request.url()));
  return context.newPage();
}

/** Signs in by keyboard alone. */
export async function signIn(server, { token = server.admin.token, path = "/ui", ...options } = {}) {
  const page = await newPage(server, options);
  await page.goto(path);
  await page.locator("input:focus").waitFor();
  await page.keyboard.type(token);
  await page.keyboard.press("Enter");
  // A form's page adds to its own address.
  await page.waitForURL((url) => url.href === new URL(path, url).href || url.pathname === path);
  return page;
}

export const text = (page, selector = "main") => page.locator(selector).innerText();
export const texts = (page, selector) => page.locator(selector).allInnerTexts();
export const cardIds = (page) => texts(page, ".card .id");
export const field = (page, label) => page.getByLabel(label, { exact: true });

export async function press(page, name, role = "button") {
  await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name, exact: true }).first().click()]);
}

/** Opens the navigation's More first, if the link is behind it. */
export async function follow(page, name) {
  const more = page.locator("nav details:not([open])", { has: page.getByText(name, { exact: true }) });
  if ((await more.count()) > 0) await more.locator("summary").click();
  await press(page, name, "link");
}
export async function confirmNames(page) {
  for (const box of await page.getByRole("checkbox", { name: "Yes, I mean" }).all()) await box.check();
}

/** Presses a button as a double click does: the form is sent, its answer is dropped, and it is sent again. */
export async function pressTwice(page, name, between = () => undefined) {
  const [action, fields] = await page
    .getByRole("button", { name, exact: true })
    .evaluate((button) => [button.form.action, [...new FormData(button.form, button)]]);
  const data = new URLSearchParams(fields).toString().replaceAll("%0A", "%0D%0A");
  await between(await page.request.post(action, { data, maxRedirects: 0 }));
  await press(page, name);
}

export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
  return file.path();
}
