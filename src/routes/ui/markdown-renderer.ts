// Markdown to HTML, within a budget. The library escapes all of the text, and lets no HTML through.
// A few kilobytes can ask it for millions of table cells, so its work is paid for as it goes, and stopped partway.

import markdownIt, { type Token } from "markdown-it";
import { isWebUrl } from "./links.ts";
import { changesContent, marksWords } from "./markdown-fidelity.ts";

/** Work is counted in units of about one character read or written. */
export const TEXT_WORK = 500_000;
export const PAGE_WORK = 4 * TEXT_WORK;
const TOKEN_WORK = 20;
const STEP_WORK = 2;
const LINK_WORK = 200;
/** At 100 levels the library would leave the rest of the text out. */
const MAX_NESTING = 40;

export interface Budget {
  work: number;
}

class TooMuchWork extends Error {}

function spend(env: unknown, work: number): void {
  const budget = env as Budget;
  budget.work -= work;
  if (budget.work < 0) throw new TooMuchWork();
}

function spendOnToken({ env, level }: { env: unknown; level: number }): void {
  if (level > MAX_NESTING) throw new TooMuchWork();
  spend(env, TOKEN_WORK);
}

/** A rule that matches nothing. Put first, it runs wherever the parser tries its rules. */
function spendOnStep({ env }: { env: unknown }): boolean {
  spend(env, STEP_WORK);
  return false;
}

/**
 * Addresses are read where no rule can count it, so they are paid for first. Each may be scanned as far as the next
 * space, and encoding a host name takes the square of its length.
 */
function workOfLinks(text: string): number {
  let work = 0;
  for (const word of text.split(/[ \n]/)) {
    const links = word.match(/\/\/|mailto:|@/gi)?.length;
    if (links) work += links * (LINK_WORK + word.length) + Math.floor(word.length ** 2 / 50);
  }
  return work;
}

// These rules drop characters or hide them from the reader. An address is a link wherever it is written out.
const HIDING_RULES = ["image", "link", "autolink", "reference", "escape", "entity", "lheading"];
const markdown = markdownIt({ html: false, linkify: true, breaks: true }).disable(HIDING_RULES);
markdown.normalizeLinkText = (address) => address;
markdown.validateLink = isWebUrl;
markdown.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

markdown.block.State = class extends markdown.block.State {
  override push(type: string, tag: string, nesting: -1 | 0 | 1) {
    spendOnToken(this);
    return super.push(type, tag, nesting);
  }
};
markdown.inline.State = class extends markdown.inline.State {
  override push(type: string, tag: string, nesting: -1 | 0 | 1) {
    spendOnToken(this);
    return super.push(type, tag, nesting);
  }

  override scanDelims(start: number, canSplitWord: boolean) {
    const run = super.scanDelims(start, canSplitWord);
    const { opens, closes } = marksWords(this.src, start, start + run.length);
    return { ...run, can_open: run.can_open && opens, can_close: run.can_close && closes };
  }
};
markdown.block.ruler.before("table", "spend", spendOnStep, { alt: ["paragraph", "blockquote", "list"] });
markdown.inline.ruler.before("text", "spend", spendOnStep);

// What follows the opening of a fence is usually a language, but may be anything.
markdown.renderer.rules.fence = (tokens, position) => {
  const { info, content } = tokens[position] as Token;
  const { escapeHtml } = markdown.utils;
  return `${info.trim() && `<small>${escapeHtml(info)}</small>`}<pre><code>${escapeHtml(content)}</code></pre>\n`;
};

markdown.core.ruler.push("fit_page", ({ tokens }) => {
  for (const token of tokens.flatMap((block) => [block, ...(block.children ?? [])])) {
    if (token.type === "link_open") token.attrSet("rel", "noreferrer noopener");
    // The page's own headings stay above any in the text.
    if (token.type.startsWith("heading_")) token.tag = token.tag < "h3" ? "h4" : "h5";
    // The policy allows no inline style, which is how a table's columns are aligned.
    const style = token.attrGet("style");
    if (style) token.attrs = [["class", String(style).replace("text-align:", "align-")]];
  }
});

/**
 * Undefined if the text has no markup, would say something else once formatted, or needs more work than it may take.
 * The page pays for the attempt either way.
 */
export function renderMarkdown(text: string, page: Budget): string | undefined {
  const allowed = Math.min(TEXT_WORK, page.work);
  const budget = { work: allowed };
  try {
    spend(budget, text.length);
    spend(budget, workOfLinks(text));
    const tokens = markdown.parse(text, budget);
    if (changesContent(text, tokens)) return undefined;
    const html = markdown.renderer.render(tokens, markdown.options, budget);
    if (html === `<p>${markdown.utils.escapeHtml(text).replaceAll("\n", "<br>\n")}</p>\n`) return undefined;
    spend(budget, html.length);
    return html;
  } catch (error) {
    if (error instanceof TooMuchWork) return undefined;
    throw error;
  } finally {
    page.work -= allowed - Math.max(budget.work, 0);
  }
}
