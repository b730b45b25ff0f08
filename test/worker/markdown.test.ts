import { describe, expect, it } from "vitest";
import { PAGE_WORK } from "../../src/routes/ui/markdown-renderer.ts";
import { filled, REPORT, table } from "../support/markdown.ts";
import { signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker } from "../support/workerd.ts";

async function pageOf(texts) {
  await admin.task("t");
  for (let at = 0; at < texts.length; at += 20) await admin.batch("t", texts.slice(at, at + 20));
  const headers = { Cookie: await signIn(admin.token) };
  return async () => {
    const response = await fetchWorker(`${BASE}/ui/tasks/t`, { headers });
    expect(response.status).toBe(200);
    return response.text();
  };
}
const count = (html, part) => html.split(part).length - 1;

describe("a page", () => {
  it("shows a text that asks for millions of cells exactly, and formats its neighbours", async () => {
    const text = table(250, 260).repeat(42);
    const html = await (await pageOf(["**before**", text, "**after**"]))();
    for (const part of [`<p class="prose exact">${text}</p>`, "<strong>before</strong>", "<strong>after</strong>"])
      expect(html.includes(part)).toBe(true);
  });

  it("formats 100 ordinary reports", async () => {
    const html = await (await pageOf(Array(100).fill(REPORT.repeat(4))))();
    expect([count(html, '<div class="markdown">') > 90, count(html, '<p class="prose exact">##')]).toEqual([true, 0]);
  });

  it("of the largest texts is little more than those texts", async () => {
    const text = filled(table(20, 20));
    const html = await (await pageOf(Array(100).fill(text)))();
    expect(count(html, text)).toBeGreaterThan(0);
    expect(html.length).toBeLessThan(count(html, text) * text.length + PAGE_WORK / 10);
  });

  it("shares one budget among its texts, loses none of them, and has it anew each time", async () => {
    const open = await pageOf(Array(100).fill(table(50, 100)));
    for (const html of [await open(), await open()]) {
      expect(count(html, "<td>")).toBeGreaterThan(0);
      expect(count(html, table(50, 100))).toBeGreaterThan(90);
      expect(html.length).toBeLessThan(PAGE_WORK / 2);
    }
  });
});
