// Renders the sentence that an entry's kind gives for it.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { describeEntry, type Entry } from "../../core/model/registry.ts";
import type { Part } from "../../core/model/sentence.ts";
import { describeTranscript } from "../../core/model/transcript.ts";
import type { TimelineItem } from "../../core/pages/operations.ts";
import { entryHref, sessionHref, transcriptHref } from "./links.ts";
import { Badge, CHECK_TONES, Time, WebLink, Who } from "./parts.tsx";
import { fieldName } from "./words.ts";

export function SessionLink({ id, isHidden }: { id: string; isHidden?: boolean }): JSX.Element {
  return isHidden ? <span>session {id}</span> : <a href={sessionHref(id)}>session {id}</a>;
}

function render(part: Part, { task_id }: Entry, { released, text, isSessionHidden }: TimelineItem): NonNullable<Child> {
  if (typeof part === "string") return part;
  switch (part.is) {
    case "time":
      return <Time at={part.at} />;
    case "commit":
      return <code>{part.hash.slice(0, 12)}</code>;
    case "pull":
      return <WebLink url={text.review_url ?? text.url}>pull request {part.label}</WebLink>;
    case "field":
      return fieldName(part.name);
    case "thought":
      return <Badge tone="info">{part.type}</Badge>;
    case "session":
      return <SessionLink id={part.id} isHidden={isSessionHidden} />;
    case "transcript":
      return <a href={transcriptHref(task_id as string, part.id)}>transcript {part.id}</a>;
    case "entry":
      return task_id ? <a href={entryHref(task_id, part.index)}>entry {part.index}</a> : `entry ${part.index}`;
    case "claim":
      return released ? ["the claim of ", <Who {...released} />] : "the claim";
    case "check":
      return [
        <WebLink url={text.url}>{part.name}</WebLink>,
        " ",
        <Badge tone={CHECK_TONES[part.status]}>{part.conclusion}</Badge>,
      ];
  }
}

export function sentenceOf(entry: Entry, item: TimelineItem): Child {
  const parts = item.transcript ? describeTranscript(item.transcript) : describeEntry(entry);
  const person = item.text.reviewer ?? item.text.merged_by;
  return [
    ...parts.map((part) => render(part, entry, item)),
    typeof person === "string" && [", by ", <bdi>{person}</bdi>],
  ];
}
