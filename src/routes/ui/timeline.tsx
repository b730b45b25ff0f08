// Entries in a row, each with its text and with a mark for whatever is wrong with it.

import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../core/model/counted.ts";
import type { Entry } from "../../core/model/registry.ts";
import type { EntryLink, ShownEntry, TimelineItem } from "../../core/pages/operations.ts";
import { DamageBadge } from "./advice.tsx";
import { SessionLink, sentenceOf } from "./entries.tsx";
import { Causes, Marks } from "./findings.tsx";
import { entryHref } from "./links.ts";
import { Markdown } from "./markdown.tsx";
import { Badge, Time, WebLink, Who } from "./parts.tsx";

const PROSE_FIELDS = ["content", "text", "comment", "reason", "intent"];
const EVIDENCE_NAMES = {
  thought: "thought",
  reflection: "reflection",
  ci: "CI result",
  approval: "approval",
  merged: "merge",
  independent: "independent approval",
} as const;

interface Options {
  /** For a list that mixes tasks. */
  namesTasks?: boolean;
  /** By task id, to follow the id. */
  titles?: Map<string, string | undefined>;
  /** The indexes of the approvals that count. Without it, none is marked. */
  standingApprovals?: number[];
  /** Entries from this index on came after what the reader had seen. */
  newFrom?: number;
}

export function EntryText({ item: { text, isRedacted } }: { item: ShownEntry }): JSX.Element {
  const { title, description } = text;
  return (
    <>
      {isRedacted && <p class="muted">[redacted]</p>}
      {typeof title === "string" && (
        <p class="prose exact">
          <span class="muted">Title:</span> {title}
        </p>
      )}
      {typeof description === "string" && (
        <details>
          <summary class="small">Description as written here</summary>
          <Markdown text={description} />
        </details>
      )}
      {PROSE_FIELDS.map((field) => typeof text[field] === "string" && <Markdown text={text[field]} />)}
    </>
  );
}

function Evidence({ entry, url }: { entry: Entry; url: unknown }): JSX.Element | null {
  if (entry.kind === "task.commented" && (url || entry.sha256)) {
    return (
      <p class="muted small">
        Evidence: {typeof url === "string" && <WebLink url={url}>{url}</WebLink>}{" "}
        {entry.sha256 && <code>SHA-256 {entry.sha256}</code>}
      </p>
    );
  }
  if (entry.kind !== "task.updated" || !entry.evidence) return null;
  const { evidence, task_id } = entry;
  const parts = Object.keys(EVIDENCE_NAMES) as (keyof typeof EVIDENCE_NAMES)[];
  const links = parts.flatMap((part) =>
    [evidence[part] ?? []].flat().map((index) => (
      <a href={entryHref(task_id, index)}>
        {EVIDENCE_NAMES[part]} #{index}
      </a>
    )),
  );
  return <p class="muted small row">Let through by {links}</p>;
}

function PlaceLink({ place, children }: { place?: EntryLink; children: string }): JSX.Element | null {
  return place ? (
    <>
      {" "}
      ·{" "}
      <a href={entryHref(place.task_id, place.index)}>
        {children} #{place.index}
      </a>
    </>
  ) : null;
}

function Item({
  item,
  namesTasks,
  titles,
  standingApprovals,
  newFrom = Number.POSITIVE_INFINITY,
}: { item: TimelineItem } & Options): JSX.Element {
  const { index, entry, problems, replaces, replacedBy, isReplaced } = item;
  const isVoid = entry?.kind === "task.approved" && standingApprovals?.includes(index) === false;
  const classes = [entry?.kind === "thought" && "thought", isReplaced && "replaced", problems.length > 0 && "damaged"];
  const taskId = typeof entry?.task_id === "string" ? entry.task_id : undefined;
  const hasLabel = entry?.kind === "thought" || entry?.kind === "task.claimed";
  return (
    <li id={`entry-${index}`} class={classes.filter(Boolean).join(" ") || undefined}>
      {item.transcript?.otherIndexes.map((other) => (
        <span id={`entry-${other}`} />
      ))}
      <div>
        {namesTasks && taskId && (
          <>
            <a class="id" href={entryHref(taskId, index)}>
              {taskId}
            </a>{" "}
            {titles?.get(taskId) && (
              <>
                <bdi class="muted">{titles.get(taskId)}</bdi> ·{" "}
              </>
            )}
          </>
        )}
        {entry ? (
          <>
            <Who actor={entry.actor} agent_id={hasLabel ? entry.agent_id : undefined} owner={item.owner} />{" "}
            {sentenceOf(entry, item)}
          </>
        ) : (
          "An entry that cannot be shown"
        )}
        {entry && "forced" in entry && (
          <>
            {" "}
            <Badge tone="warn">forced</Badge>
          </>
        )}
        {isVoid && (
          <>
            {" "}
            <Badge tone="warn">void</Badge>
          </>
        )}
        {isReplaced && (
          <>
            {" "}
            <Badge tone="warn">replaced</Badge>
          </>
        )}
        {index >= newFrom && (
          <>
            {" "}
            <Badge tone="warn">new</Badge>
          </>
        )}
        <Marks problems={problems} />
      </div>
      <div class="muted small">
        {entry && (
          <>
            <Time at={entry.at} /> ·{" "}
          </>
        )}
        {taskId ? (
          <a class="muted" href={entryHref(taskId, index)}>
            #{index}
          </a>
        ) : (
          `#${index}`
        )}
        {entry?.kind === "thought" && entry.session_id && (
          <>
            {" "}
            · <SessionLink id={entry.session_id} isHidden={item.isSessionHidden} />
          </>
        )}
        <PlaceLink place={replaces}>replaces</PlaceLink>
        <PlaceLink place={replacedBy}>replaced by</PlaceLink>
        {isReplaced && !replacedBy && " · replaced by a thought outside your projects"}
      </div>
      <Causes problems={problems} />
      <EntryText item={item} />
      {entry && <Evidence entry={entry} url={item.text.url} />}
    </li>
  );
}

function Gap({ count = 0 }: { count?: number }): JSX.Element | null {
  if (count === 0) return null;
  return (
    <li class="damaged">
      <DamageBadge>missing</DamageBadge>
      <p class="causes">
        {counted(count, "entry", "entries")} that the log signed {count === 1 ? "is" : "are"} gone from here.
      </p>
    </li>
  );
}

export function Timeline({
  items,
  lostAtEnd,
  ...options
}: { items: TimelineItem[]; lostAtEnd?: number } & Options): JSX.Element {
  return (
    <ol class="timeline">
      {items.map((item) => (
        <>
          <Gap count={item.lostBefore} />
          <Item item={item} {...options} />
        </>
      ))}
      <Gap count={lostAtEnd} />
    </ol>
  );
}
