// Adds one step to its session's recordings, and decides what the agent is told.
import type { TranscriptEvent } from "../../../schema/transcripts.ts";
import { settleAttempts } from "./attempts.ts";
import { claimFor, claimInEnvironment, claimMadeBy, isOpen, noteClaim, noteLapses, noteOutcome } from "./claims.ts";
import { skipCommits, takeNewCommits } from "./commits.ts";
import type { Connection } from "./connection.ts";
import { keepPrompt, waitingPrompt } from "./prompt.ts";
import { schedule } from "./schedule.ts";
import { asText, knownSecrets, scrubInput, scrubText } from "./scrub.ts";
import { type Recording, readSession, type Session, withSession } from "./session.ts";
import type { Step } from "./step.ts";

export interface Outcome {
  /** For the agent, along with its next step. */
  notice?: string;
  /** Why it may not stop yet. */
  sendBack?: string;
  checksLease?: boolean;
  sendsNow?: boolean;
}

const LEASE_CHECK_MS = 10_000;
/** Each hook rewrites the session's file, so events leave it before it grows large. */
const MOST_WAITING_EVENTS = 200;

async function eventOf({ moment, at, text, tool }: Step, known: string[]): Promise<TranscriptEvent | undefined> {
  if (tool) {
    const [input, output] = [await scrubInput(tool.input, known), await scrubText(asText(tool.output), known)];
    return { at, type: "tool", name: tool.name.slice(0, 200), input, output, ...(tool.failed && { failed: true }) };
  }
  if (!text || (moment !== "prompt" && moment !== "stop")) return undefined;
  return { at, type: moment === "prompt" ? "prompt" : "message", text: await scrubText(text, known) };
}

/** The turn's first claim also takes the tokens that were spent before it, and each claim takes the prompt. */
function joinTurn(session: Session, recording: Recording, step: Step): void {
  const { transcriptId } = recording;
  const span = session.spans.at(-1);
  if (span && !span.transcriptId) span.transcriptId = transcriptId;
  else if (span?.transcriptId !== transcriptId) session.spans.push({ from: step.at, transcriptId });
  const prompt = waitingPrompt(step.key);
  if (prompt && prompt.at !== recording.promptAt) recording.events.push(prompt);
  recording.promptAt = prompt?.at;
}

function addStep(session: Session, step: Step, event: TranscriptEvent | undefined): Recording | undefined {
  const held = claimFor(session, step);
  const lastOfTurn = session.recordings.find(({ transcriptId }) => transcriptId === session.spans.at(-1)?.transcriptId);
  const recording = step.moment === "stop" ? (held ?? lastOfTurn) : held;
  if (!recording || step.moment === "start" || step.moment === "end") return undefined;
  joinTurn(session, recording, step);
  const attempt = step.moment === "attempt" ? step.tool?.id : undefined;
  if (event && event.type !== "prompt") recording.events.push({ ...event, attempt });
  if (held) held.commits.push(...takeNewCommits(session, step));
  if (step.tool) noteOutcome(recording, step.tool);
  return recording;
}

function tellOfLoss({ recordings }: Session): string | undefined {
  const lost = recordings.filter(({ state }) => state === "lost");
  for (const recording of lost) recording.state = "ended";
  const tasks = lost.map(({ taskId }) => taskId).join(" and ");
  return tasks
    ? `Cairn: your claim on ${tasks} is lost. It lapsed, was released or passed to another agent. Stop work on it.`
    : undefined;
}

function sendBackOnce({ recordings }: Session): string | undefined {
  const silent = recordings.filter(
    ({ state, hasThought, wasSentBack, lease }) =>
      state === "held" && !hasThought && !wasSentBack && !lease.isUnanswered,
  );
  for (const recording of silent) recording.wasSentBack = true;
  const tasks = silent.map(({ taskId }) => taskId).join(" and ");
  return tasks
    ? `Cairn: you still hold ${tasks}. Record what you did and why with thought_record. Then finish the task, or call task_release with a reason.`
    : undefined;
}

function startLeaseCheck({ recordings }: Session): boolean {
  const due = recordings.filter(
    ({ state, lease: { checkedAt, seconds = Infinity } }) =>
      state === "held" && Date.now() - checkedAt > Math.min(LEASE_CHECK_MS, (seconds * 1000) / 4),
  );
  for (const { lease } of due) lease.checkedAt = Date.now();
  return due.length > 0;
}

export async function record(step: Step, { url, token }: Connection): Promise<Outcome> {
  const { key, moment, at } = step;
  const claims = [claimInEnvironment(url), claimMadeBy(step.tool)].flatMap((claim) => claim ?? []);
  const earlier = readSession(key)?.recordings ?? [];
  const event = await eventOf(step, knownSecrets([token, ...[...claims, ...earlier].map(({ claimId }) => claimId)]));
  if (event?.type === "prompt" && !step.subagent) keepPrompt(key, event);
  if (claims.length + earlier.length === 0) return {};

  const change = (session: Session): Outcome => {
    const startsTurn = moment === "prompt" && !step.subagent;
    if (startsTurn || moment === "start" || !session.recordings.some(isOpen)) skipCommits(session, step);
    if (startsTurn) {
      session.spans.push({ from: at });
      noteLapses(session);
    }
    session.logs = [...new Set([...session.logs, ...step.logs])];
    for (const claim of claims) noteClaim(session, step, url, claim);
    settleAttempts(session, step);
    const recording = addStep(session, step, event);
    if (recording) schedule(key);
    if (moment === "end") for (const ended of session.recordings) if (!isOpen(ended)) ended.claimId = undefined;
    return {
      notice: moment === "tool" || moment === "prompt" ? tellOfLoss(session) : undefined,
      sendBack: moment === "stop" ? sendBackOnce(session) : undefined,
      checksLease: moment !== "end" && startLeaseCheck(session),
      sendsNow: moment === "stop" || moment === "end" || recording?.events.length === MOST_WAITING_EVENTS,
    };
  };
  const spans = [{ from: waitingPrompt(key)?.at ?? at }];
  const commits = { since: at, seen: [] };
  return withSession(key, change, {
    program: step.program,
    id: step.sessionId,
    logs: [],
    recordings: [],
    spans,
    commits,
  });
}
