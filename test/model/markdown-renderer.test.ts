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

const { unescapeAll } = markdownIt().utils;

/** The characters that a reader sees, with the numbers that a browser gives to a list's items. */
function seen(text) {
  const html = renderMarkdown(text, { work: PAGE_WORK });
  if (html === undefined) return text;
  const lists = [];
  const shown = html.replace(/<(\/?\w+)(?: start="(\d+)")?[^>]*>/g, (_tag, name, start = 1) => {
    if (name === "ol" || name === "ul") lists.push({ next: name === "ol" ? Number(start) : undefined });
    if (name === "/ol" || name === "/ul") lists.pop();
    return name === "li" && lists.at(-1).next !== undefined ? `${lists.at(-1).next++}. ` : "";
  });
  return unescapeAll(shown.replaceAll("\\", "\\\\"));
}

describe("formatting", () => {
  const LITERALS = [
    ...["__init__.py", "__main__", "_private_", "C:\\Users\\.config", "\\\\host\\share", "2*3*4", "a**b**c", "x~~y~~z"],
    ...["src/**/*.ts", "count(*)", "/*note*/", "&amp;", "&#65;", "<https://a.example/>", "https://a.example/%41%20b"],
    ...['[a](https://a.example/ "title")', "[](https://a.example/)", "![alt](https://a.example/x.png)"],
  ];

  it.each([
    "| check | result |\n|---|---|\n| `a || b` | FAILED |",
    "| a | b |\n|---|---|\n| `a | b` |",
    "| a |\n|---|\n| x\\|y |",
    "- old\n+ new",
    "1. first\n5. fifth",
    "007. agent",
    ">= 5 fail",
    ">>> print(1)",
    "if a:\n    b()\nc()",
    "name     size\nx        1",
    "total\n=====",
    "#",
    "-",
  ])("leaves %j as it was written", (text) => {
    expect(seen(`**Note**\n\n${text}`)).toContain(text);
  });

  it("still applies to ordinary Markdown", () => {
    const text =
      "## A\n\n**Note:** (*b*), ~~c~~, **`d`**.\n\n3. e\n   - f\n4. g\n\n> h\n\n```js\ni\n```\n\n| j |\n|-|\n| k |";
    const html = renderMarkdown(text, { work: PAGE_WORK });
    const tags = ["h4", "strong", "em", "s", "code", 'ol start="3"', "ul", "blockquote", "small", "pre", "td"];
    expect(tags.filter((tag) => !html.includes(`<${tag}>`))).toEqual([]);
  });

  it("keeps code, paths and sums whole, wherever they stand", () => {
    const places = ["%", "# %", "- %", "1. %", "> %", "**a** % *b*", "| h |\n|-|\n| % |", "```%\nx\n```"];
    const literals = fc.array(fc.constantFrom(...LITERALS), { minLength: 1, maxLength: 4 });
    const property = fc.property(fc.constantFrom(...places), literals, (place, words) => {
      const text = `**Note**\n\n${place.replace("%", () => words.join(" "))}`;
      expect(seen(text)).toContain(words.join(" "));
      expect(seen(text)).not.toContain("**Note**");
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("removes nothing but its own marks, and adds and moves nothing", () => {
    const piece = fc.constantFrom(
      ...'*_~`[]()<>|-+#&"\\!=\n a字7✗',
      ...[
        "\n",
        "\n\n",
        "\n> ",
        "\n- ",
        "\n+ ",
        "\n1. ",
        "\n3) ",
        "\n# ",
        "\n```",
        " **b** ",
        " | ",
        "\n\n|a|b|\n|-|-|\n",
      ],
      ...LITERALS,
    );
    const content = (text) => text.replace(/[\s*~`>|#.)-]|_{3,}/g, "");
    let formatted = 0;
    const property = fc.property(fc.array(piece, { maxLength: 14, size: "max" }), (pieces) => {
      const text = pieces.join("");
      if (seen(text) !== text) formatted++;
      expect(content(seen(text))).toBe(content(text));
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
    expect(formatted).toBeGreaterThan(150);
  });
});
