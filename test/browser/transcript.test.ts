import { beforeAll, expect, it } from "vitest";
import { follow, press, signIn, startWorker, text, texts } from "../support/browser.ts";
import { times } from "../support/client.ts";
import { partOf, ran, said, used } from "../support/transcripts.ts";

const PARTS = "/tasks/t/transcripts";
const HOSTILE = '<img src=x onerror="document.title=1">';
let server;

beforeAll(async () => {
  server = await startWorker();
  const { admin } = server;
  await admin.task("t");
  const opening = [
    said("Fix **it**", "prompt"),
    ran(`echo ${HOSTILE} ${"x".repeat(500)}`, { failed: true, output: HOSTILE }),
  ];
  await admin.post(PARTS, partOf(0, opening, { usage: [used({ cost_micros: 250_000, cost_estimated: true })] }));
  await admin.think("t");
  await admin.post(
    PARTS,
    partOf(
      2,
      times(4998, (step) => ran(`step ${step}`)),
      { commits: ["c".repeat(40)] },
    ),
  );
});

it("is one item of the timeline, and its page reads on a phone to the last of 5,000 events", async () => {
  const page = await signIn(server, { path: "/ui/tasks/t", viewport: { width: 375, height: 700 } });
  expect((await texts(page, ".timeline > li")).filter((item) => item.includes("transcript"))).toEqual([
    expect.stringMatching(
      /ran claude, as transcript run: 5,?000 events; 1,000 tokens in, 50 out, \$0.25 \(estimated\); committed c{12}/,
    ),
  ]);
  expect(await text(page)).toContain("events not checked");
  await press(page, "Verify whole history");
  expect(await text(page)).not.toContain("not checked");

  await follow(page, "transcript run");
  expect(await text(page)).toMatch(
    /5,?000 events in 2 parts.*c{40}.*1 failed tool call.*Fix it.*Part 1 never arrived/s,
  );
  await page.locator(".failed summary").click();
  expect((await texts(page, ".failed pre")).at(-1)).toBe(HOSTILE);
  expect(
    await page.evaluate(() => [document.documentElement.scrollWidth, document.querySelectorAll("main img").length]),
  ).toEqual([375, 0]);
  expect((await page.locator(".failed summary").boundingBox()).height).toBeLessThan(35);
  for (let turn = 0; turn < 4; turn++) await follow(page, "Later");
  expect([await text(page, ".events > li:last-child"), await page.getByText("Later").count()]).toEqual([
    expect.stringContaining("step 4997"),
    0,
  ]);
});

it("marks the part on the task's page once verification has found its events damaged", async () => {
  const { log_index, events_hash } = (await server.admin.history("t")).at(-1);
  await (await server.bucket()).delete(`transcripts/${events_hash}`);
  const page = await signIn(server, { path: "/ui/tasks/t/transcripts/run" });
  expect(await text(page)).toContain("has lost its transcript events");
  await server.admin.verify("t");
  await page.goto("/ui/tasks/t");
  expect([await texts(page, `#entry-${log_index} .badge.bad`), await text(page)]).toEqual([
    ["events damaged"],
    expect.stringContaining("history is damaged"),
  ]);
});
