// What is kept between the hooks of an agent session that has held a claim.
import { createHash, randomBytes } from "node:crypto";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { ModelUsage, TranscriptEvent } from "../../../schema/transcripts.ts";
import { keep, namesIn, readKept, statePath } from "../../common/user-files.ts";

/** With `attempt`, the id of a call that has begun. It stands as failed unless its result comes to replace it. */
export type WaitingEvent = TranscriptEvent & { attempt?: string };

/** One claim, and the transcript of the work under it. */
export interface Recording {
  transcriptId: string;
  url: string;
  taskId: string;
  /** Forgotten once both the claim and the session have ended. */
  claimId?: string;
  /** A claim is `lost` from when the server says so until the agent is told. */
  state: "held" | "lost" | "ended";
  subagent?: string;
  lease: { seconds?: number; expiresAt?: string; checkedAt: number; isUnanswered?: boolean };
  hasThought?: boolean;
  wasSentBack?: boolean;
  /** The time of the last prompt that it holds. */
  promptAt?: string;
  /** These two are in no part yet. */
  events: WaitingEvent[];
  commits: string[];
  /** How many parts there are, and the sums of their usage. */
  parts: number;
  counted: ModelUsage[];
}

/** From this time on, the model's tokens count towards this transcript, or towards none. */
export interface Span {
  from: string;
  transcriptId?: string;
}

export interface Session {
  program: string;
  id: string;
  logs: string[];
  recordings: Recording[];
  spans: Span[];
  /** Commits from before this time, and those seen already, are not new. */
  commits: { since: string; seen: string[] };
}

const LOCK_WAIT_MS = 5000;
const LOCK_RETRY_MS = 5;

export const readSession = (key: string): Session | undefined => readKept(statePath("sessions", key, "session.json"));

/** Hooks of parallel tool calls and the background work take turns. The system frees the lock of a killed process. */
export async function withSession<Result>(
  key: string,
  change: (session: Session) => Result | Promise<Result>,
  fresh?: Session,
): Promise<Result> {
  // A native module, which the other commands must not need.
  const { tryLock } = await import("fs-native-extensions");
  mkdirSync(statePath("sessions", key), { recursive: true, mode: 0o700 });
  const lock = openSync(statePath("sessions", key, "lock"), "a", 0o600);
  try {
    for (const deadline = Date.now() + LOCK_WAIT_MS; !tryLock(lock); await sleep(LOCK_RETRY_MS))
      if (Date.now() > deadline) throw new Error(`Another process keeps session ${key} locked.`);
    const session = readSession(key) ?? fresh;
    if (!session) throw new Error(`The file of session ${key} is gone.`);
    const result = await change(session);
    keep(statePath("sessions", key, "session.json"), session);
    return result;
  } finally {
    closeSync(lock);
  }
}

const claimDigest = (claimId: string): string => createHash("sha256").update(claimId).digest("hex").slice(0, 8);

/** It tells whose transcript this is without showing the claim id. Several sessions can work under one claim. */
export function newTranscriptId(program: string, claimId: string): string {
  return `${program}-${claimDigest(claimId)}-${randomBytes(3).toString("hex")}`;
}

export function recordingOf({ recordings }: Session, claimId: string): Recording | undefined {
  return recordings.find(({ transcriptId }) => transcriptId.includes(`-${claimDigest(claimId)}-`));
}

/** Whether a hook on this machine has recorded anything under the claim. */
export function wasRecorded(claimId: string): boolean {
  return namesIn(statePath("sessions")).some((key) => {
    const session = readSession(key);
    const recording = session && recordingOf(session, claimId);
    return recording !== undefined && recording.parts + recording.events.length > 0;
  });
}
