// The manual's links lead somewhere, and the README leads to every page.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import MarkdownIt from "markdown-it";
import { expect, it } from "vitest";

const docs = readdirSync("docs", { recursive: true }).filter((name) => name.endsWith(".md"));
const pages = ["README.md", ...docs.map((name) => `docs/${name}`)];
const tokensOf = (page) => new MarkdownIt().parse(readFileSync(page, "utf8"), {});

/** As GitHub makes them from headings. */
const anchorsOf = (page) =>
  tokensOf(page)
    .filter((_, index, tokens) => tokens[index - 1]?.type === "heading_open")
    .map(({ content }) =>
      content
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );

const linksOf = (page) =>
  tokensOf(page)
    .flatMap((token) => token.children ?? [])
    .map((token) => token.attrGet("href") ?? token.attrGet("src"))
    .filter((href) => href && !URL.canParse(href))
    .map((href) => {
      const [path, anchor] = href.split("#");
      return { href, anchor, file: path ? posix.join(posix.dirname(page), path) : page };
    });

it.each(pages)("%s links only to files and headings that exist", (page) => {
  const broken = linksOf(page).filter(
    ({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)),
  );
  expect(broken.map(({ href }) => href)).toEqual([]);
});

it("links to every page from the README", () => {
  expect(linksOf("README.md").map(({ file }) => file)).toEqual(expect.arrayContaining(pages.slice(1)));
});
