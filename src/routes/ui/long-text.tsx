// Keeps a long page short enough to move about in, without a script.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";

const MAX_CHARACTERS = 800;
const MAX_LINES = 12;

/** `children` show `text`. If that is long, the style sheet cuts them short until the switch below them is opened. */
export function Folded({ text, children }: { text: string; children: Child }): JSX.Element {
  if (text.length <= MAX_CHARACTERS && text.split(/\r\n?|\n/).length <= MAX_LINES) return <>{children}</>;
  return (
    <div class="fold">
      <div>{children}</div>
      <details>
        <summary>
          <span class="when-folded">Show all</span>
          <span class="when-unfolded">Show less</span>
        </summary>
      </details>
    </div>
  );
}

/** Leads to `<End />`, on the page at `path` if that is another. */
export function LinkToEnd({ path = "", children }: { path?: string; children: string }): JSX.Element {
  return (
    <a class="to-end" href={`${path}#end`}>
      {children}
    </a>
  );
}

export function End(): JSX.Element {
  return <div id="end" />;
}
