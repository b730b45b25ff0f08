import fc from "fast-check";
import markdownIt from "markdown-it";
import { describe, expect, it, onTestFinished } from "vitest";
import { PAGE_WORK, renderMarkdown, TEXT_WORK } from "../../src/routes/ui/markdown-renderer.ts";
import { filled, LONGEST, REPORT, table } from "../support/markdown.ts";

/** Counts the library's tokens from outside the renderer, which could be wrong about what it paid. */
function countTokens() {
  const { block, inline } = markdownIt();
  const tokens = { made: 0 };
  for (const { prototype } of [block.State, inline.State]) {
    const original = prototype.push;
    prototype.push = function (...values) {
      tokens.made++;
      return original.apply(this, values);
    };
    onTestFinished(() => {
      prototype.push = original;
    });
  }
  return tokens;
}

describe("the renderer", () => {
  it.each([
    ["cells", table(250, 260)],
    ["nested quotes", `${">".repeat(200)} text that the library would drop`],
    ["nested lists", `${"- ".repeat(60)}text`],
    ["lazy quotes", `${">".repeat(30)} a\n${"b\n".repeat(30_000)}`],
    ["emphasis", filled("*a_")],
    ["brackets", filled("[]()")],
    ["open brackets", `*a* ${"[".repeat(90)}${"a+".repeat(5000)}`],
    ["letters in a host name", `[a](http://${"字".repeat(20_000)})`],
    ["addresses", filled("http://a.b/ ")],
    ["one run of addresses", filled("ftp://a.b/")],
  ])("gives up on too many %s", (_name, text) => {
    const page = { work: PAGE_WORK };
    expect(renderMarkdown(text, page)).toBeUndefined();
    expect(PAGE_WORK - page.work).toBeLessThanOrEqual(TEXT_WORK);
  });

  it("formats a report of the greatest length", () => {
    expect(renderMarkdown(filled(REPORT), { work: PAGE_WORK })).toContain("<table>");
  });

  it("makes no more tokens or HTML than it paid for, and pays no more than it has", () => {
    const piece = fc.constantFrom(
      ...'*_~`[]()<>|-#&"\\!:\n\t a字',
      "> ",
      "- ",
      "1. ",
      "\n\n",
      "](",
      "http://a.b/",
      "a@b.c",
    );
    const run = fc
      .tuple(fc.array(piece, { minLength: 1, maxLength: 5 }), fc.constantFrom(1, 30, 1000, 20_000))
      .map(([pieces, repeats]) => pieces.join("").repeat(repeats));
    const tables = fc.tuple(fc.integer({ min: 1, max: 300 }), fc.nat(300)).map((size) => table(...size));
    const text = fc.array(fc.oneof(run, run, tables), { maxLength: 4 }).map((runs) => runs.join("").slice(0, LONGEST));
    const tokens = countTokens();
    const outcomes = new Set();
    const property = fc.property(fc.array(text, { minLength: 8, maxLength: 8 }), (texts) => {
      const page = { work: PAGE_WORK };
      for (const each of texts) {
        const before = page.work;
        tokens.made = 0;
        const html = renderMarkdown(each, page);
        expect(tokens.made * 20).toBeLessThanOrEqual(before - page.work);
        outcomes.add(typeof html);
        expect(html?.length ?? 0).toBeLessThanOrEqual(before - page.work);
        expect(before - page.work).toBeLessThanOrEqual(Math.min(before, TEXT_WORK));
      }
    });
    fc.assert(property, { seed: 1, numRuns: 12 });
    expect(outcomes.size).toBe(2);
  });
});
