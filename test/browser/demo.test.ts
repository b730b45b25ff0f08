// Every page, on what `npm run demo` puts in a server that was started with no settings.
import { beforeAll, describe, expect, it } from "vitest";
import { cardIds, field, follow, press, signIn, text, texts } from "../support/browser.ts";
import { run, startServer } from "../support/node.ts";

const PAGES = [
  "/ui",
  "/ui/inbox/approval",
  "/ui/board",
  "/ui/board?status=DONE",
  "/ui/tasks/PAY-142",
  "/ui/tasks/PAY-138",
  "/ui/tasks/OPS-20",
  "/ui/tasks/OPS-23",
  "/ui/tasks/OPS-23/edit",
  "/ui/new-task",
  "/ui/activity",
  "/ui/search?query=outbox",
  "/ui/sessions",
  "/ui/sessions/PAY-142-work",
  "/ui/projects",
  "/ui/log",
  "/ui/tokens",
  "/ui/connections",
];
const PROGRAM_WORDS =
  /\b(task|thought|audit|merkle)_[a-z]+|expires_at|idempotency_key|\/v1\/|recompute|undefined|\[object/;
let server;

beforeAll(async () => {
  server = await startServer({ env: { CAIRN_WEBHOOK_SECRET: "" } });
  const demo = ["npm", "run", "demo", "--", "--url", server.url, "--data", server.data];
  expect(await run(demo, { cwd: process.cwd() })).toMatchObject({ code: 0 });
}, 120_000);

describe("every page", () => {
  it.each([
    ["light", 1280],
    ["dark", 1280],
    ["light", 360],
    ["dark", 360],
  ])("fits the window in %s at %i pixels, and speaks to people", async (colorScheme, width) => {
    const page = await signIn(server, { colorScheme, viewport: { width, height: 760 } });
    for (const path of PAGES) {
      const response = await page.goto(path);
      expect(response.status(), path).toBe(200);
      expect(response.headers()["content-security-policy"]).toContain("default-src 'none'");
      const layout = await page.evaluate(() => [
        document.documentElement.scrollWidth,
        Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) > 128,
      ]);
      expect(layout, path).toEqual([width, colorScheme === "light"]);
      expect(await text(page), path).not.toMatch(PROGRAM_WORDS);
    }
  });

  it("is reached by Tab, starting with a link past the header", async () => {
    const page = await signIn(server, { path: "/ui?query=basket" });
    await page.keyboard.press("Tab");
    expect(await text(page, ":focus")).toBe("Skip to content");
    await page.keyboard.press("Enter");
    const card = page.locator(".card a:focus");
    for (let stop = 0; stop < 20 && (await card.count()) === 0; stop++) await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await page.waitForURL("/ui/tasks/WEB-61");
  });

  it("that refuses speaks to people too, and has a way back", async () => {
    const page = await signIn(server, { path: "/ui/board" });
    const refused = [
      "/ui/tasks/nope",
      "/ui/sessions/nope",
      "/ui/sessions?cursor=x",
      "/ui/tasks/PAY-142?entry=x",
      "/ui/tasks/PAY-138/edit",
      "/ui/nope",
    ];
    for (const path of refused) {
      expect((await page.goto(path, { referer: `${server.url}/ui/board` })).status(), path).toBeGreaterThanOrEqual(400);
      expect(await text(page, "[role=alert]"), path).not.toMatch(/[a-z]_[a-z]|Call /);
      await follow(page, "Go back");
      expect(await text(page, "h1")).toBe("Board");
    }
  });
});

describe("the demo", () => {
  it("opens on an inbox of what needs a lead", async () => {
    const page = await signIn(server);
    expect((await texts(page, ".tiles a")).join().replaceAll("\n", " ")).toBe(
      "2 Needs approval,1 Open questions,1 Lapsed leases,1 Red CI",
    );
    const listed = await Promise.all(["approval", "answer", "lapsed", "ci"].map((need) => texts(page, `#${need} .id`)));
    expect(listed).toEqual([["PAY-142", "OPS-25"], ["OPS-23"], ["PAY-145"], ["PAY-144"]]);
    expect(await text(page)).toMatch(/How long must we keep.*Failed: integration/s);
  });

  it("has a board in one row, with finished work aside, and filters", async () => {
    const page = await signIn(server, { path: "/ui/board" });
    const boxes = await page
      .locator(".column")
      .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
    expect([boxes.length, new Set(boxes.map(({ top }) => top)).size, boxes.at(-1).right <= 1280]).toEqual([6, 1, true]);
    expect(await cardIds(page)).not.toContain("PAY-138");
    expect(await page.locator(".card", { hasText: "PAY-145" }).innerText()).toMatch(/payments.*lease lapsed: coder-2/s);
    await field(page, "Project").selectOption("storefront");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["WEB-64", "WEB-63", "WEB-61"]);
    await field(page, "Search").fill("BASKET");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["WEB-61"]);
    await field(page, "Assignee").fill("nobody");
    await press(page, "Filter");
    expect(await text(page)).toContain("No task matches");

    await follow(page, "Clear the filters");
    await field(page, "Label").fill("email");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["OPS-23", "OPS-20", "OPS-22"]);
    await field(page, "Waiting for").selectOption("anything");
    await press(page, "Filter");
    expect(await cardIds(page)).toEqual(["OPS-23", "OPS-22"]);
    await page.goto("/ui/board?waiting=ci");
    expect(await cardIds(page)).toEqual(["OPS-22"]);
    await page.goto("/ui/board?claimed_by=planner");
    expect(await cardIds(page)).toEqual(["WEB-61", "OPS-20"]);
    await page.goto("/ui/board");
    await follow(page, "Done 2");
    expect(await cardIds(page)).toEqual(["PAY-138", "OPS-21"]);
  });

  it("shows how a task hangs together with others", async () => {
    const page = await signIn(server, { path: "/ui/tasks/OPS-20" });
    expect(await text(page)).toContain("1 of 3 finished");
    expect(await text(page, ".replaced")).toMatch(/replaced.*session OPS-20-work.*hosted queue/s);
    await follow(page, /^replaced by/);
    expect(await text(page, ":target")).toContain("outbox table instead");
    await follow(page, /OPS-22/);
    expect(await text(page, "aside dl")).toMatch(/Parent\s+OPS-20.*Waits for\s+CI, until/s);
    await page.goto("/ui/tasks/PAY-147");
    expect(await text(page, "aside")).toMatch(/Depends on\s+PAY-142 .* blocks/);
  });

  it("lists sessions newest first, and its connected client", async () => {
    const page = await signIn(server, { path: "/ui/sessions" });
    const ids = await texts(page, ".listing > li > a");
    expect([ids[0], ids.at(-1)]).toEqual(["OPS-25-work", "PAY-138-work"]);
    await follow(page, "PAY-138-work");
    expect(await text(page, ".badge.good")).toBe("sealed and verified · 3 thoughts");
    await follow(page, "Connections");
    expect(await text(page)).toMatch(/Example editor \w{6} agent\s+Acts as coder-1/);
  });

  it("is searched, and followed in the activity", async () => {
    const page = await signIn(server, { path: "/ui/search" });
    await field(page, "Words, a question or a commit").fill("yen backfill");
    await press(page, "Search");
    await follow(page, /^PAY-138/);
    expect(await text(page, ":target")).toContain("found the yen orders");

    await follow(page, "Activity");
    const indexes = async () =>
      (await page.locator(".timeline > li").evaluateAll((all) => all.map(({ id }) => id))).map((id) =>
        Number(id.slice(6)),
      );
    const newest = await indexes();
    await follow(page, "Older");
    expect([...newest, ...(await indexes())]).toEqual(Array.from({ length: 80 }, (_, step) => newest[0] - step));
    await field(page, "Kind").selectOption("task.approved");
    await press(page, "Filter");
    expect(await text(page, ".timeline > li >> nth=0")).toMatch(
      /^PAY-138 .+ · release-lead approved commit.*totals agree\.$/s,
    );
  });

  it("shows a task's story, and lets a lead approve, release and cancel", async () => {
    const page = await signIn(server, { token: (await server.admin.as("lead")).token, path: "/ui/tasks/PAY-142" });
    expect(await text(page, ".timeline")).toMatch(
      /created the task.*claimed it.*moved it from INIT to ANALYZE.*30 s timeout.*reported unit success/s,
    );
    expect(await text(page)).toMatch(/history verifies.*no valid approval/s);
    await press(page, /^Approve [0-9a-f]{7}$/);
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
});
