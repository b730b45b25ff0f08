import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { Miniflare } from "miniflare";
import { chromium } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, it } from "vitest";
import { inParallel, restClient } from "../support/client.ts";
import { cairn, newFile, run, SECRETS, startServer } from "../support/node.ts";
import { sha256 } from "../support/reference.ts";
import { webhookClient } from "../support/webhooks.ts";

const HOSTILE = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`;
const complaints = [];
let browser;
let server;

beforeAll(async () => {
  const executablePath =
    process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  server = await startServer();
  expect(await run(["npm", "run", "demo"], { cwd: process.cwd(), env: { ...server.env, ...SECRETS } })).toMatchObject({
    code: 0,
  });
});

afterAll(() => browser.close());
afterEach(() => expect(complaints.splice(0)).toEqual([]));

async function newPage(target, options = {}) {
  const page = await browser.newPage({ baseURL: target.url, viewport: { width: 1280, height: 760 }, ...options });
  page.setDefaultTimeout(10_000);
  page.on("console", (message) => /Content Security Policy/i.test(message.text()) && complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith("http://127.0.0.1:") || complaints.push(request.url()));
  return page;
}

/** Signs in by keyboard alone. */
async function signIn({ target = server, token = target.admin.token, path = "/ui", ...options } = {}) {
  const page = await newPage(target, options);
  await page.goto(path);
  await page.locator("input:focus").waitFor();
  await page.keyboard.type(token);
  await page.keyboard.press("Enter");
  await page.waitForURL(path);
  return page;
}

const text = (page, selector = "main") => page.locator(selector).innerText();
const cardIds = (page) => page.locator(".card .id").allInnerTexts();

async function press(page, name, role = "button") {
  await Promise.all([page.waitForEvent("load"), page.getByRole(role, { name }).click()]);
}

describe("signing in", () => {
  it("refuses a bad token, keeps the good one out of the cookie, and signs out", async () => {
    const stranger = await newPage(server);
    await stranger.goto("/ui/sign-in?next=//evil.example");
    await stranger.getByLabel("Cairn token").fill("wrong");
    await press(stranger, "Sign in");
    expect(await text(stranger, "[role=alert]")).toContain("unknown");
    await stranger.getByLabel("Cairn token").fill(server.admin.token);
    await press(stranger, "Sign in");
    expect(stranger.url()).toBe(`${server.url}/ui`);

    const [cookie] = await stranger.context().cookies();
    expect(cookie).toMatchObject({
      httpOnly: true,
      sameSite: "Lax",
      value: expect.not.stringContaining(server.admin.token),
    });
    await press(stranger, "Sign out");
    await stranger.goto("/ui/log");
    expect(await text(stranger, "h1")).toBe("Sign in");
  });

  it("takes no post without the form's token, from another origin, or above the role", async () => {
    const [page, auditor] = [
      await signIn(),
      await signIn({ token: (await server.admin.as("auditor")).token, path: "/ui/tasks/WEB-64" }),
    ];
    const cancel = async (from, csrf, headers) =>
      (await from.request.post("/ui/tasks/WEB-64/cancel", { form: { csrf }, headers })).status();
    const tokenOf = (from) => from.locator("[name=csrf]").first().inputValue();
    expect([
      await cancel(page, ""),
      await cancel(page, await tokenOf(auditor)),
      await cancel(page, await tokenOf(page), { Origin: "https://evil.example" }),
      await cancel(auditor, await tokenOf(auditor)),
      (await auditor.request.get("/ui/tokens")).status(),
    ]).toEqual([403, 403, 403, 403, 403]);
    expect(await text(auditor, "body")).not.toMatch(/As a lead|Tokens/);
    expect(await server.admin.get("/tasks/WEB-64")).toMatchObject({ status: "INIT" });
  });
});

describe("the pages", () => {
  it.each([
    ["light", 1280],
    ["dark", 1280],
    ["light", 360],
    ["dark", 360],
  ])("fit the window in %s at %i pixels", async (colorScheme, width) => {
    const page = await signIn({ colorScheme, viewport: { width, height: 760 } });
    for (const path of [
      "/ui",
      "/ui/tasks/PAY-142",
      "/ui/sessions",
      "/ui/sessions/PAY-142-work",
      "/ui/log",
      "/ui/tokens",
    ]) {
      expect((await page.goto(path)).headers()["content-security-policy"]).toContain("default-src 'none'");
      const layout = await page.evaluate(() => [
        document.documentElement.scrollWidth,
        Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) > 128,
      ]);
      expect(layout, path).toEqual([width, colorScheme === "light"]);
      await page.screenshot({
        path: `test-results/${path.slice(1).replaceAll("/", "-")}-${colorScheme}-${width}.png`,
        fullPage: true,
      });
    }
  });

  it("filter, search and page the board, and show lapsed leases", async () => {
    const page = await signIn();
    expect(await page.locator(".card", { hasText: "PAY-145" }).innerText()).toContain("lease lapsed: coder-2");
    await page.getByLabel("Project").selectOption("storefront");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["WEB-64", "WEB-63", "WEB-61"]);
    await page.getByLabel("Search").fill("BASKET");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["WEB-61"]);
    await page.getByLabel("Assignee").fill("nobody");
    await press(page, "Filter");
    expect(await text(page)).toContain("No task matches");

    await inParallel(50, (task) => server.admin.task(`bulk-${task}`, { project_id: "bulk" }));
    await page.goto("/ui?project_id=bulk");
    await press(page, "See all 50", "link");
    const first = await cardIds(page);
    await press(page, "Next", "link");
    expect(new Set([...first, ...(await cardIds(page))]).size).toBe(50);
  });

  it("are reached by Tab, starting with a link past the header", async () => {
    const page = await signIn({ path: "/ui?query=basket" });
    await page.keyboard.press("Tab");
    expect(await text(page, ":focus")).toBe("Skip to content");
    await page.keyboard.press("Enter");
    for (let stop = 0; stop < 6; stop++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.waitForURL("/ui/tasks/WEB-61");
  });

  it("show a task's story, and let a lead approve, release and cancel", async () => {
    const page = await signIn({ token: (await server.admin.as("lead")).token, path: "/ui/tasks/PAY-142" });
    expect(await text(page, ".timeline")).toMatch(
      /created the task.*claimed it.*moved it from INIT to ANALYZE.*30 s timeout.*reported unit success/s,
    );
    expect(await text(page)).toMatch(/history verifies.*no valid approval/s);
    await press(page, "Approve");
    expect(await text(page)).toMatch(/Nothing is missing.*lead approved commit/s);
    await press(page, "Release claim");
    await page.getByText("Cancel task").click();
    await press(page, "Yes, cancel it");
    expect(await server.admin.get("/tasks/PAY-142")).toMatchObject({
      status: "CANCELLED",
      claim: null,
      approvals: [{ actor: "lead" }],
    });
  });

  it("keep users' text as text, and link only to http(s)", async () => {
    const { admin } = server;
    const commit = "d".repeat(40);
    await admin.task("hostile", {
      title: HOSTILE,
      description: HOSTILE,
      project_id: HOSTILE,
      assignee: HOSTILE,
      priority: HOSTILE,
    });
    await admin.post("/sessions", { session_id: "hostile", intent: HOSTILE });
    await admin.think("hostile", HOSTILE, { agent_id: HOSTILE, session_id: "hostile" });
    await admin.patch("/tasks/hostile", { commit });
    const ci = webhookClient(fetch, server.url, SECRETS);
    await ci.report({ commit, status: "success", name: HOSTILE, url: "javascript:document.title='owned'//https://" });
    await ci.report({ commit, status: "success", name: "linked", url: 'https://ci.example/"onclick="x' });
    const page = await signIn();
    for (const path of [
      `/ui?query=${encodeURIComponent(HOSTILE)}`,
      "/ui/sessions",
      "/ui/sessions/hostile",
      "/ui/tasks/hostile",
    ]) {
      await page.goto(path);
      expect(await text(page), path).toContain(HOSTILE);
      expect(await page.locator("script, main img, [onclick], [href^=javascript]").count()).toBe(0);
    }
    expect(await page.locator('a[href^="https://ci.example/"]').count()).toBe(2);
  });

  it("let an admin create and revoke a token, which ends its sign-in", async () => {
    const page = await signIn({ path: "/ui/tokens" });
    await page.getByLabel("Name").fill("two words");
    await press(page, "Create token");
    expect(await text(page, "[role=alert]")).toContain("name:");
    await page.getByLabel("Name").fill("visitor");
    await press(page, "Create token");
    const token = await text(page, "[role=status] pre");
    const visitor = await signIn({ token });
    await page.getByLabel("Revoke visitor").click();
    await press(page, "Yes, revoke visitor");
    await visitor.reload();
    expect(await text(visitor, "h1")).toBe("Sign in");
    expect(await restClient(fetch, server.url, token).refused("GET", "/ping")).toMatchObject({ status: 401 });
  });

  it("guide an empty workspace, export a sound log, and show where a damaged one is", async () => {
    let target = await startServer();
    let page = await signIn({ target });
    expect(await text(page)).toContain(`${target.url}/mcp`);
    await target.admin.task("t");
    const { id } = await target.admin.think("t");
    await press(page, "Log", "link");
    await press(page, "Verify now");
    expect(await text(page, "[role=status]")).toContain("The history holds");
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download export").click()]);
    expect(
      (
        await cairn([
          "verify",
          newFile(readFileSync(await download.path())),
          "--key",
          await target.admin.get("/log/key"),
        ])
      ).code,
    ).toBe(0);

    await target.stop();
    const direct = new Miniflare({
      modules: true,
      script: "",
      cf: false,
      defaultPersistRoot: target.data,
      d1Databases: { DB: "cairn" },
    });
    await (await direct.getD1Database("DB")).exec(
      "DROP TRIGGER thought_records_no_update\nUPDATE thought_records SET content = 'edited'",
    );
    await direct.dispose();
    target = await startServer({ data: target.data });
    page = await signIn({ target, path: "/ui/log" });
    await press(page, "Verify now");
    expect(await text(page, "[role=status]")).toContain(`Entry 1, task t, record ${id}: Its hash does not recompute.`);
    await page.screenshot({ path: "test-results/ui-log-damaged.png" });
    await page.goto("/ui/tasks/t");
    expect(await text(page)).toContain("history is damaged");
  });
});

describe("the consent page", () => {
  it("names the client and its role, and sends the browser back to another origin", async () => {
    const other = await startServer();
    const redirect_uri = `${other.url}/health`;
    const body = JSON.stringify({
      client_name: "Example editor",
      redirect_uris: [redirect_uri],
      token_endpoint_auth_method: "none",
    });
    const { client_id } = await (await fetch(`${server.url}/oauth/register`, { method: "POST", body })).json();
    const challenge = { code_challenge: sha256("verifier").toString("base64url"), code_challenge_method: "S256" };
    const page = await newPage(server);
    await page.goto(
      `/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, redirect_uri, ...challenge })}`,
    );
    expect([await text(page, "h1"), await page.locator(":checked").inputValue()]).toEqual([
      "Connect Example editor?",
      "agent",
    ]);
    await page.screenshot({ path: "test-results/consent.png" });
    for (const token of ["mistyped", server.admin.token]) {
      await page.getByLabel("Cairn token").fill(token);
      await press(page, "Allow");
    }
    expect(page.url()).toContain(`${redirect_uri}?code=`);
  });
});
