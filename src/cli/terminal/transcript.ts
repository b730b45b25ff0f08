// `cairn transcript`.

import { describeGaps, describeTranscript, inputText } from "../../core/model/transcript.ts";
import type { EventPage, Transcript, TranscriptEvent } from "../../schema/transcripts.ts";
import type { ServerOptions } from "../common/api.ts";
import { read, readList, taskPath } from "../common/client.ts";
import { plainText, shortTime } from "../common/history.ts";
import type { JsonOption } from "../common/output.ts";
import { CliError, EXIT, printLines, printResult, shortened } from "../common/output.ts";
import { quoted } from "./layout.ts";

export interface TranscriptOptions extends ServerOptions, JsonOption {
  full?: boolean;
}

const LINE_CHARACTERS = 160;

function eventLines(event: TranscriptEvent, { full }: TranscriptOptions): string[] {
  const time = shortTime(new Date(event.at).toISOString());
  if (event.type !== "tool") return [`${time}  ${event.type}`, ...quoted(event.text)];
  const { name, input, output, failed } = event;
  const head = `${time}  ${failed ? "FAILED " : ""}${name}`;
  if (full) return [head, ...quoted(inputText(input)), ...(output ? ["  output:", ...quoted(output)] : [])];
  const line = inputText(input, { isBrief: true }).replace(/\s+/g, " ");
  return [`${head}  ${shortened(line, LINE_CHARACTERS)}`];
}

function pageLines({ events, gaps = [] }: EventPage, options: TranscriptOptions): string[] {
  const gapsAt = (wanted: number): string[] => describeGaps(gaps.filter(({ position }) => position === wanted));
  return [
    ...events.flatMap((event, position) => [...gapsAt(position), ...eventLines(event, options)]),
    ...gapsAt(events.length),
  ];
}

/** Prints each page as it comes, since a transcript can be larger than memory. */
async function printEvents(path: string, { transcript_id }: Transcript, options: TranscriptOptions): Promise<void> {
  let cursor: string | undefined;
  do {
    const page = await read<EventPage>(options, `${path}/${encodeURIComponent(transcript_id)}`, { cursor });
    printResult(options, { transcript_id, events: page.events, gaps: page.gaps }, pageLines(page, options));
    cursor = page.next_cursor ?? undefined;
  } while (cursor !== undefined);
}

export async function printTranscripts(
  id: string,
  only: string | undefined,
  options: TranscriptOptions,
): Promise<void> {
  const path = `${taskPath(id)}/transcripts`;
  const { items } = await readList<Transcript>(options, path, "transcripts");
  const wanted = items.filter(({ transcript_id }) => transcript_id === (only ?? transcript_id));
  if (only !== undefined && wanted.length === 0) {
    const known = items.map(({ transcript_id }) => transcript_id).join(", ") || "none";
    throw new CliError(EXIT.usage, `Task ${id} has no transcript ${only}. It has: ${known}.`);
  }
  if (wanted.length === 0 && !options.json) printLines([`Task ${id} has no transcript.`]);
  for (const [position, transcript] of wanted.entries()) {
    const heading = `${transcript.actor} ${plainText(describeTranscript(transcript))}`;
    if (!options.json) printLines([...(position > 0 ? [""] : []), heading, ""]);
    await printEvents(path, transcript, options);
  }
}
