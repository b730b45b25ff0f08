// Some programs run no hook after a tool call that fails. Such a call is known by an attempt that got no result.
import type { TranscriptEvent } from "../../../schema/transcripts.ts";
import type { Session, WaitingEvent } from "./session.ts";
import type { Step } from "./step.ts";

const RESULT_WAIT_MS = 90_000;

/** A result replaces its attempt, and after the end of a turn none can come. */
export function settleAttempts({ recordings }: Session, { moment, tool }: Step): void {
  for (const recording of recordings) {
    if (moment === "tool" && tool?.id) recording.events = recording.events.filter(({ attempt }) => attempt !== tool.id);
    if (moment === "stop" || moment === "end") for (const event of recording.events) event.attempt = undefined;
  }
}

/** Takes from the list the events before the first attempt that may still get its result. */
export function takeSettled(events: WaitingEvent[]): TranscriptEvent[] {
  const open = events.findIndex(({ attempt, at }) => attempt && Date.now() - Date.parse(at) < RESULT_WAIT_MS);
  return events.splice(0, open === -1 ? events.length : open).map(({ attempt: _attempt, ...event }) => event);
}
