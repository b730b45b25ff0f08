// Shows what people and agents wrote.

import { raw } from "hono/html";
import { createContext, useContext } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { Folded } from "./long-text.tsx";
import { type Budget, renderMarkdown } from "./markdown-renderer.ts";

/** What the texts of one page may still spend. Outside a page there is nothing, so every text is plain. */
export const MarkdownBudget = createContext<Budget>({ work: 0 });

function Prose({ text }: { text: string }): JSX.Element {
  const html = renderMarkdown(text, useContext(MarkdownBudget));
  if (html === undefined) return <p class="prose exact">{text}</p>;
  return (
    <div class="prose">
      <div class="markdown">{raw(html)}</div>
      <details class="source">
        <summary>Exact text</summary>
        <pre>{`\n${text}`}</pre>
      </details>
    </div>
  );
}

export function Markdown({ text }: { text: string }): JSX.Element {
  return (
    <Folded text={text}>
      <Prose text={text} />
    </Folded>
  );
}
