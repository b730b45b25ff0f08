// A transcript's page: what was said in full, and each tool call folded to a line.

import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../../core/model/counted.ts";
import { describeGaps, inputText } from "../../../core/model/transcript.ts";
import { describeUsage } from "../../../core/model/usage.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageTranscript } from "../../../core/transcripts/operations.ts";
import type { Gap, Transcript, TranscriptEvent } from "../../../schema/transcripts.ts";
import type { AppContext } from "../../context.ts";
import { callerOf } from "../../context.ts";
import { page } from "../layout.tsx";
import { entryHref, queryValue, transcriptHref, withQuery } from "../links.ts";
import { End, Folded, LinkToEnd } from "../long-text.tsx";
import { Markdown } from "../markdown.tsx";
import { Badge, Facts, Pager, Time, Who } from "../parts.tsx";

const LINE_CHARACTERS = 200;
const SPEAKERS = { prompt: "Prompt", message: "Agent", output: "Output" };

function Clock({ at }: { at: string }): JSX.Element {
  return (
    <time class="muted" datetime={at} title={at}>
      {new Date(at).toISOString().slice(11, 19)}
    </time>
  );
}

function Event({ event }: { event: TranscriptEvent }): JSX.Element {
  if (event.type !== "tool") {
    const { type, text, at } = event;
    return (
      <li class={type}>
        <div class="small">
          <Clock at={at} /> <strong>{SPEAKERS[type]}</strong>
        </div>
        {type === "output" ? (
          <Folded text={text}>
            <pre>{text}</pre>
          </Folded>
        ) : (
          <Markdown text={text} />
        )}
      </li>
    );
  }
  const { name, input, output, failed, at } = event;
  return (
    <li class={failed ? "tool failed" : "tool"}>
      <details>
        <summary>
          <Clock at={at} /> {failed && <Badge tone="bad">failed</Badge>} <bdi class="actor">{name}</bdi>{" "}
          <code>{inputText(input, { isBrief: true }).slice(0, LINE_CHARACTERS).toWellFormed()}</code>
        </summary>
        <pre>{inputText(input)}</pre>
        {output && <pre>{output}</pre>}
      </details>
    </li>
  );
}

function Gaps({ gaps }: { gaps: Gap[] }): JSX.Element | null {
  return gaps.length === 0 ? null : <li class="notice warn">{describeGaps(gaps).join(" ")}</li>;
}

function Totals({ taskId, transcript }: { taskId: string; transcript: Transcript }): JSX.Element {
  const { actor, parts, events, usage, commits, missing_parts, log_index } = transcript;
  const facts = {
    Task: <a href={entryHref(taskId, log_index)}>{taskId}</a>,
    "Sent by": <Who actor={actor} />,
    Size: `${counted(events, "event")} in ${counted(parts, "part")}`,
    Missing: missing_parts && counted(missing_parts.length, "part"),
    Used:
      usage.length > 0 &&
      usage.map((used) => (
        <div>
          <bdi>{used.model}</bdi>: {describeUsage(used)}
        </div>
      )),
    Commits:
      commits.length > 0 &&
      commits.map((commit) => (
        <div>
          <code>{commit}</code>
        </div>
      )),
  };
  return (
    <section class="panel">
      <Facts facts={facts} />
    </section>
  );
}

export async function transcriptPage(c: AppContext, names: { id: string; transcript_id: string }): Promise<Response> {
  const { id, transcript_id } = names;
  const cursor = queryValue(c, "cursor");
  const {
    transcript,
    events,
    gaps = [],
    next_cursor,
  } = await invoke(pageTranscript, callerOf(c), { ...names, cursor });
  const here = transcriptHref(id, transcript_id);
  const pager = (
    <Pager links={{ First: cursor && here, Later: next_cursor && withQuery(here, { cursor: next_cursor }) }} />
  );
  const gapsAt = Map.groupBy(gaps, ({ position }) => position);
  const failures = events.filter((event) => event.type === "tool" && event.failed).length;
  const title = `Transcript of ${transcript.program}`;
  return page(
    c,
    <div class="reading stack">
      <h1>
        {title} <span class="id">{transcript_id}</span>
      </h1>
      <Totals taskId={id} transcript={transcript} />
      <p class="muted small">
        This page has {counted(events.length, "event")}
        {events[0] && (
          <>
            {" "}
            from <Time at={new Date(events[0].at).toISOString()} /> on
          </>
        )}
        , with {counted(failures, "failed tool call")}. They match the signed log, which vouches for what the agent's
        machine sent.
      </p>
      {events.length > 1 && <LinkToEnd>Go to the end of this page</LinkToEnd>}
      {pager}
      <ol class="events">
        {events.map((event, position) => (
          <>
            <Gaps gaps={gapsAt.get(position) ?? []} />
            <Event event={event} />
          </>
        ))}
        <Gaps gaps={gapsAt.get(events.length) ?? []} />
      </ol>
      <End />
      {pager}
    </div>,
    { title, section: "Board" },
  );
}
