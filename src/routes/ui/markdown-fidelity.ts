// Tells formatting from text that only looks like it: code, paths, sums, diffs and the output of programs.

import type { Token } from "markdown-it";

/** How far to look for the space beside a word, past its quotes, brackets and stops. */
const PUNCTUATION_REACH = 6;

/** Whether the marks from `start` to `end` can begin or end emphasis. Those in `2*3*4`, `*.ts` or `__init__` cannot. */
export function marksWords(text: string, start: number, end: number): { opens: boolean; closes: boolean } {
  if (text[start] === "_") return { opens: false, closes: false };
  const before = text.slice(Math.max(start - PUNCTUATION_REACH, 0), start);
  const after = text.slice(end, end + PUNCTUATION_REACH);
  return {
    opens: /\s[("'“[]*$/.test(` ${before}`) && /^[\p{L}\p{N}\p{Emoji_Presentation}`"“]/u.test(after),
    closes: /[^\s/\\(]$/.test(before) && /^[)"'”\].,:;!?]*\s/.test(`${after} `),
  };
}

/** Markdown drops the cells that have no heading, and the backslash before a bar. */
function losesCells(row: string, columns: number): boolean {
  const cells = row
    .trim()
    .replace(/^[\s>]*\|?|\|$/g, "")
    .split("|");
  const isCodeCut = cells.some((cell) => cell.split("`").length % 2 === 0);
  return cells.length > columns || isCodeCut || row.includes("\\|");
}

/** `tokens` are the blocks that `text` was parsed into. Takes time in proportion to the two. */
export function changesContent(text: string, tokens: Token[]): boolean {
  const lines = text.split(/\r\n?|\n/);
  const lineOf = ({ map }: Token): string => lines[map?.[0] ?? 0] ?? "";
  const nextNumbers = new Map<number, number>();
  let columns = 0;

  function isChanged(token: Token, position: number): boolean {
    const { type, markup, info, level, content } = token;
    const next = tokens[position + 1];
    switch (type) {
      case "table_open":
        columns = 0;
        return false;
      case "th_open":
        columns++;
        return false;
      case "tr_open":
        return losesCells(lineOf(token), columns || Number.POSITIVE_INFINITY);
      case "ordered_list_open":
        nextNumbers.set(level + 1, Number(next?.info));
        return false;
      case "list_item_open": {
        // A plus begins a line of a diff, and a browser numbers items by itself.
        const number = nextNumbers.get(level) ?? 0;
        nextNumbers.set(level, number + 1);
        return markup === "+" || next?.type === "list_item_close" || (info !== "" && info !== String(number));
      }
      case "heading_open":
        return !next?.content || lineOf(token).trimEnd().endsWith(" #");
      case "inline":
        // Indentation and columns would close up.
        return /\n |\t|\S {3,}\S/.test(content);
      default:
        return false;
    }
  }

  // As in `>= 5` and `>>> print(x)`.
  const hasFalseQuote = tokens.some(({ type }) => type === "blockquote_open") && /^[-*\d.)> \t]*>\S/m.test(text);
  return hasFalseQuote || tokens.some(isChanged);
}
