// Long lists, and what people and agents wrote.
import { beforeAll, describe, expect, it } from "vitest";
import { cardIds, field, follow, press, signIn, startWorker, text, texts } from "../support/browser.ts";
import { inParallel, times } from "../support/client.ts";
import { SECRETS } from "../support/node.ts";
import { webhookClient } from "../support/webhooks.ts";

const HOSTILE = `<img src=x onerror="document.title='owned'"><script>document.title='owned'</script>`;
let server, admin, ci;

beforeAll(async () => {
  server = await startWorker();
  ({ admin } = server);
  ci = webhookClient(fetch, server.url, SECRETS);
});

const entryIds = (page) => page.locator(".timeline > li").evaluateAll((all) => all.map(({ id }) => id));

describe("the board", () => {
  it("guides an empty workspace", async () => {
    expect(await text(await signIn(server))).toContain(`${server.url}/mcp`);
  });

  it("skips no task when others leave the column between pages", async () => {
    await inParallel(55, (task) => admin.task(`bulk-${task}`, { project_id: "bulk" }));
    const page = await signIn(server, { path: "/ui?project_id=bulk" });
    await follow(page, "See all 55");
    const first = await cardIds(page);
    for (const id of first.slice(0, 5)) await admin.patch(`/tasks/${id}`, { status: "PLAN" });
    await follow(page, "Next");
    expect(new Set([...first, ...(await cardIds(page))]).size).toBe(55);
    await follow(page, "Previous");
    expect(await cardIds(page)).toEqual(first.slice(5));
  });

  it("speaks of CI only where there is some, and counts it red only while it is", async () => {
    const [plain, gated, fixed] = [..."abe"].map((digit) => digit.repeat(40));
    for (const [id, commit] of Object.entries({ plain, gated, fixed })) {
      await admin.task(id, { project_id: "ci", gates: id === "gated" ? ["ci"] : [] });
      await admin.patch(`/tasks/${id}`, { commit });
    }
    await ci.report({ commit: fixed, status: "failure" });
    const page = await signIn(server, { path: "/ui/inbox/ci" });
    expect(await cardIds(page)).toEqual(["fixed"]);
    await ci.report({ commit: fixed, status: "success", attempt: 2 });
    await page.reload();
    expect(await cardIds(page)).toEqual([]);
    await page.goto("/ui/board?project_id=ci");
    expect(await texts(page, ".card .row")).toEqual(["", "CI pending", "CI passed"]);
    await page.goto("/ui/tasks/plain");
    expect(await text(page)).not.toContain("CI");
  });
});

describe("a long timeline", () => {
  it("is paged both ways without a gap, and links and actions land on their entry", async () => {
    const [agent, commit] = [await admin.as("agent"), "f".repeat(40)];
    await agent.task("long", { status: "VERIFY" });
    await agent.patch("/tasks/long", { commit });
    for (const [part, count] of [98, 130, 72].entries()) {
      await agent.batch(
        "long",
        times(count, (step) => `Step ${part}.${step}`),
      );
      await ci.report({ commit, status: "success", name: `check ${part}` });
    }
    const history = await admin.history("long");
    const all = history.map(({ log_index }) => `entry-${log_index}`);
    const page = await signIn(server, { path: "/ui/tasks/long" });
    const walk = async (link) => {
      const pages = [await entryIds(page)];
      while ((await page.getByRole("link", { name: link }).count()) > 0) {
        await follow(page, link);
        pages.push(await entryIds(page));
      }
      return pages;
    };
    expect((await walk("Earlier")).reverse().flat()).toEqual(all);
    expect((await walk("Later")).flat()).toEqual(all);
    await follow(page, "First");
    expect((await entryIds(page))[0]).toBe(all[0]);
    await follow(page, "Latest");
    expect(await entryIds(page)).toEqual(all.slice(-100));

    for (const { log_index } of [history[0], history[100], history[150], history.at(-1)]) {
      await page.goto(`/ui/tasks/long?entry=${log_index}#entry-${log_index}`);
      const ids = await entryIds(page);
      expect(ids).toEqual(all.slice(all.indexOf(ids[0])).slice(0, 100));
      expect(await page.locator(":target").evaluate((entry) => entry.getBoundingClientRect().top)).toBeLessThan(760);
    }
    await press(page, "Approve fffffff");
    expect(await text(page, ":target")).toContain("admin approved commit");
    expect(await text(page)).toContain("this page matches the log");
    await press(page, "Verify whole history");
    expect(await text(page, "[role=status]")).toMatch(/The history holds.*300 thoughts/);
  });

  it("tells the author of a very long task that another lead must approve it", async () => {
    await admin.task("longer", { status: "VERIFY" });
    await admin.batch("longer", times(500, String));
    const page = await signIn(server, { path: "/ui/tasks/longer" });
    expect(await text(page, ".review")).toContain("another lead must approve it");
  });
});

describe("on a phone", () => {
  const viewport = { width: 360, height: 740 };

  it("long texts are folded, and one link leads to the newest", async () => {
    await admin.task("wordy");
    await admin.batch(
      "wordy",
      times(30, (n) => `Thought ${n}. ${"It goes on and on. ".repeat(300)}`),
    );
    const page = await signIn(server, { path: "/ui/tasks/wordy", viewport });
    expect((await page.locator("main").boundingBox()).height).toBeLessThan(30 * 350);
    await page.getByRole("link", { name: "Go to the newest entry" }).click();
    const newest = page.locator(".thought").last();
    const { y, height } = await newest.boundingBox();
    expect([y >= 0, y + height <= viewport.height]).toEqual([true, true]);
    await newest.getByText("Show all").click();
    expect((await newest.boundingBox()).height).toBeGreaterThan(2000);
  });

  it("the navigation fits one row and a thumb, with the rest behind More", async () => {
    const page = await signIn(server, { viewport });
    const items = ".top nav :is(a, summary):visible";
    const boxes = () =>
      page.locator(items).evaluateAll((all) => all.map((each) => each.getBoundingClientRect().toJSON()));
    expect(await texts(page, items)).toEqual(["Inbox", "Board", "Activity", "Insights", "Search", "More"]);
    expect(new Set((await boxes()).map(({ top }) => top)).size).toBe(1);
    await page.getByText("More", { exact: true }).click();
    expect(await boxes()).toHaveLength(11);
    expect((await boxes()).filter(({ width, height, right }) => width < 44 || height < 44 || right > 360)).toEqual([]);
    await follow(page, "Sessions");
    await follow(page, "Projects");
    expect(await text(page, "h1")).toBe("Projects");
  });
});

describe("users' text", () => {
  it("is Markdown without HTML, images or other links, and exact one click away", async () => {
    const content = [
      "\n# Plan",
      "**Bold** <b>raw</b> ![chart](https://pictures.example/x.png) [run](javascript:alert(1)) [local](/ui/tokens)",
      "[mail](mailto:a@b.example) https://docs.example/a",
      "| n |\n|--:|\n| 1 |",
      "[unseen]: https://hidden.example",
    ].join("\n\n");
    await admin.task("marked", { description: "*soft*" });
    await admin.think("marked", content);
    await admin.post("/tasks/marked/comments", { text: "`code`" });
    const page = await signIn(server, { path: "/ui/tasks/marked" });
    expect(await texts(page, ".markdown :is(em, h4, strong, td, code):visible")).toEqual([
      "soft",
      "Plan",
      "Bold",
      "1",
      "code",
    ]);
    expect(await page.locator(".markdown a").evaluateAll((all) => all.map(({ href }) => href))).toEqual([
      "https://pictures.example/x.png",
      "https://docs.example/a",
      "https://hidden.example/",
    ]);
    expect(await page.locator("main :is(img, b, [style])").count()).toBe(0);
    await page.locator(".thought").getByText("Exact text").click();
    expect(await page.locator(".thought pre:visible").textContent()).toBe(content);
  });

  it("stays text on every page, and links only to http(s)", async () => {
    const commit = "d".repeat(40);
    const everywhere = {
      title: HOSTILE,
      description: HOSTILE,
      project_id: HOSTILE,
      assignee: HOSTILE,
      priority: HOSTILE,
    };
    await admin.task("hostile", { ...everywhere, labels: [HOSTILE] });
    await admin.post("/sessions", { session_id: "hostile", intent: HOSTILE });
    await admin.think("hostile", HOSTILE, { agent_id: HOSTILE, session_id: "hostile" });
    await admin.post("/tasks/hostile/comments", { text: HOSTILE, question: true, url: "javascript:1" });
    await admin.patch("/tasks/hostile", { commit });
    await ci.report({ commit, status: "success", name: HOSTILE, url: "javascript:document.title='owned'//https://" });
    await ci.report({ commit, status: "success", name: "linked", url: 'https://ci.example/"onclick="x' });
    const page = await signIn(server);
    const paths = [
      "/ui",
      `/ui?query=${encodeURIComponent(HOSTILE)}`,
      "/ui/activity",
      "/ui/search?query=onerror",
      "/ui/projects",
      "/ui/sessions",
      "/ui/sessions/hostile",
      "/ui/tasks/hostile",
    ];
    for (const path of paths) {
      await page.goto(path);
      expect(await text(page), path).toContain(HOSTILE);
      expect(await page.locator("script, main img, [onclick], [href^=javascript]").count()).toBe(0);
    }
    expect(await page.locator('a[href^="https://ci.example/"]').count()).toBe(2);
    await follow(page, "Edit");
    expect(await field(page, "Description").inputValue()).toBe(HOSTILE);
  });
});
