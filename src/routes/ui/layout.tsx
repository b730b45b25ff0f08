import { html } from "hono/html";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { AppContext } from "../context.ts";
import { MissingAdvice, NotesOfPage, type PageNotes } from "./advice.tsx";
import { PostForm } from "./forms.tsx";
import { MarkdownBudget } from "./markdown.tsx";
import { PAGE_WORK } from "./markdown-renderer.ts";
import { powersOf } from "./powers.ts";

export const LOGO = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32" fill="#2f8f7f"><rect x="3" y="21" width="26" height="8" rx="4"/><rect x="7" y="12" width="19" height="7.5" rx="3.75" opacity=".8"/><rect x="11" y="4" width="10" height="6.5" rx="3.25" opacity=".6"/></svg>`;

const POLICY = "default-src 'none'; style-src 'self'; img-src 'self'; base-uri 'none'; frame-ancestors 'none'";

const DAILY_SECTIONS = {
  Inbox: "/ui",
  Board: "/ui/board",
  Activity: "/ui/activity",
  Insights: "/ui/insights",
  Search: "/ui/search",
};

const OTHER_SECTIONS = {
  Sessions: "/ui/sessions",
  Projects: "/ui/projects",
  Log: "/ui/log",
  Tokens: "/ui/tokens",
  Connections: "/ui/connections",
};

interface PageOptions {
  title: string;
  section?: keyof typeof DAILY_SECTIONS | keyof typeof OTHER_SECTIONS;
  status?: number;
  /** Browsers hold a form's redirect to `form-action` too, and consent ends at the client's address. */
  redirectsAway?: boolean;
}

function Navigation({ c, section }: { c: AppContext; section?: string }): JSX.Element {
  const { actor, role } = c.get("principal");
  const others = Object.entries(OTHER_SECTIONS).filter(([name]) => name !== "Tokens" || powersOf(c).makesTokens);
  const link = ([name, href]: [string, string]): JSX.Element => (
    <a href={href} aria-current={name === section ? "page" : undefined}>
      {name}
    </a>
  );
  return (
    <>
      <nav aria-label="Main">
        {Object.entries(DAILY_SECTIONS).map(link)}
        <details>
          <summary>More</summary>
          <div class="menu">{others.map(link)}</div>
        </details>
      </nav>
      <PostForm c={c} action="/ui/sign-out">
        <span class="muted small whoami">
          {actor} · {role}
        </span>
        <button type="submit" class="quiet">
          Sign out
        </button>
      </PostForm>
    </>
  );
}

export function page(c: AppContext, content: Child, options: PageOptions): Response | Promise<Response> {
  const { title, section, status = 200, redirectsAway } = options;
  const notes: PageNotes = { showsDamage: false, said: new Set() };
  // Rendered first, since what stands above the content depends on what it shows.
  const rendered = html`${(
    <NotesOfPage.Provider value={notes}>
      <MarkdownBudget.Provider value={{ work: PAGE_WORK }}>{content}</MarkdownBudget.Provider>
    </NotesOfPage.Provider>
  )}`;
  const document = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>{title} · Cairn</title>
        <link rel="stylesheet" href="/ui/style.css" />
        <link rel="icon" href="/ui/logo.svg" />
      </head>
      <body>
        <a class="skip" href="#main">
          Skip to content
        </a>
        <header class="top">
          <a class="brand" href="/ui">
            <img src="/ui/logo.svg" alt="" width="24" height="24" /> Cairn
          </a>
          {c.get("formToken") && <Navigation c={c} section={section} />}
        </header>
        <main id="main">
          <MissingAdvice {...notes} />
          {rendered}
        </main>
      </body>
    </html>
  );
  return c.html(html`<!doctype html>${document}`, status as ContentfulStatusCode, {
    "Content-Security-Policy": redirectsAway ? POLICY : `${POLICY}; form-action 'self'`,
    "Referrer-Policy": "same-origin",
  });
}
