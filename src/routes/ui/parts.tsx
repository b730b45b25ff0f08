// Small pieces that several pages share. JSX escapes every value, and only markdown.tsx turns that off.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../core/model/counted.ts";
import { isWebUrl } from "./links.ts";

export type Tone = "good" | "bad" | "warn" | "info" | "plain";

export const CHECK_TONES: Record<string, Tone> = { success: "good", failure: "bad", pending: "warn", skipped: "plain" };

const SPANS = [
  ["day", 24 * 60],
  ["hour", 60],
  ["minute", 1],
] as const;

export function Badge({ tone = "plain", children }: { tone?: Tone; children: Child }): JSX.Element {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone, children }: { tone: Tone; children: Child }): JSX.Element {
  return (
    <div class={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function Time({ at, hasSeconds }: { at: string; hasSeconds?: boolean }): JSX.Element {
  const shown = String(at).slice(0, hasSeconds ? 19 : 16);
  return <time datetime={at}>{shown.replace("T", " ")} UTC</time>;
}

export function Ago({ at }: { at: string }): JSX.Element {
  const minutes = (Date.now() - Date.parse(at)) / 60_000;
  const span = SPANS.find(([, length]) => minutes >= length);
  return (
    <time datetime={at} title={at}>
      {span ? `${counted(Math.floor(minutes / span[1]), span[0])} ago` : "just now"}
    </time>
  );
}

/** The token's name is what Cairn vouches for. The label is whatever the agent chose to call itself. */
export function Who({
  actor,
  agent_id = actor,
  owner,
}: {
  actor: string;
  agent_id?: string;
  owner?: string;
}): JSX.Element {
  return (
    <>
      <bdi class="actor">{actor}</bdi>
      {agent_id !== actor && (
        <>
          {" "}
          (as <bdi>{agent_id}</bdi>)
        </>
      )}
      {owner && <span class="muted"> for {owner}</span>}
    </>
  );
}

export function Empty({ title, children }: { title: string; children: Child }): JSX.Element {
  return (
    <div class="empty">
      <h2>{title}</h2>
      <p>{children}</p>
    </div>
  );
}

export function Heading({ title, children }: { title: string; children?: Child }): JSX.Element {
  return (
    <div class="row heading">
      <h1 class="grow">{title}</h1>
      {children}
    </div>
  );
}

export function WebLink({ url, children }: { url: unknown; children: Child }): JSX.Element {
  return isWebUrl(url) ? (
    <a href={url} rel="noreferrer noopener">
      {children}
    </a>
  ) : (
    <span>{children}</span>
  );
}

/** One click selects all of it, and nothing else. */
export function Copyable({ children }: { children: Child }): JSX.Element {
  return <pre class="copyable">{children}</pre>;
}

/** Leaves out each name that has no value. */
export function Facts({ facts }: { facts: Record<string, Child> }): JSX.Element {
  return (
    <dl>
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </>
          ),
      )}
    </dl>
  );
}

export function Pager({ links }: { links: Record<string, string | false | null | undefined> }): JSX.Element {
  return (
    <p class="row pager">
      {Object.entries(links).map(
        ([text, href]) =>
          href && (
            <a class="button" href={href}>
              {text}
            </a>
          ),
      )}
    </p>
  );
}

/** Gives back what a refused form held, where the form itself is gone. */
export function Typed({ text }: { text?: string }): JSX.Element | null {
  if (!text) return null;
  return (
    <>
      <p class="muted">This is what you wrote:</p>
      <Copyable>{text}</Copyable>
    </>
  );
}
