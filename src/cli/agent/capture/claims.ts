// Follows which claims a session holds, from its environment and from its calls to Cairn.
import type { Foreign } from "../programs/program.ts";
import { newTranscriptId, type Recording, recordingOf, type Session } from "./session.ts";
import type { Step, ToolCall } from "./step.ts";

export interface Claim {
  taskId: string;
  claimId: string;
  seconds?: number;
  expiresAt?: string;
}

const DEFAULT_LEASE_SECONDS = 900;

export const isOpen = ({ state }: Recording): boolean => state !== "ended";

/** The result of a call to Cairn that succeeded. */
function resultOf({ operation, output, failed }: ToolCall): Foreign {
  if (failed) return undefined;
  try {
    const { data } = typeof output === "string" ? JSON.parse(output) : (output as Foreign);
    return data?.ok === false ? undefined : data;
  } catch {
    // Without this error, a program that changed its format would go unrecorded and unnoticed.
    if (operation === "task_claim") throw new Error("The reply to task_claim could not be read.");
    return undefined;
  }
}

export function claimInEnvironment(url: string): Claim | undefined {
  const { CAIRN_TASK: taskId, CAIRN_CLAIM_ID: claimId, CAIRN_URL: given = url } = process.env;
  const isOfThisServer = URL.canParse(given) && new URL(given).origin === url;
  return taskId && claimId && isOfThisServer ? { taskId, claimId } : undefined;
}

export function claimMadeBy(tool: ToolCall | undefined): Claim | undefined {
  const { task, claim } = (tool?.operation === "task_claim" && resultOf(tool)) || {};
  if (!claim) return undefined;
  const seconds = Number(tool?.input.lease_seconds) || DEFAULT_LEASE_SECONDS;
  return { taskId: task.id, claimId: claim.claim_id, seconds, expiresAt: claim.expires_at };
}

/** Starts a recording, unless the claim has one. */
export function noteClaim(session: Session, step: Step, url: string, claim: Claim): Recording {
  const { taskId, claimId, seconds, expiresAt } = claim;
  const lease = { seconds, expiresAt, checkedAt: expiresAt ? Date.now() : 0 };
  const known = recordingOf(session, claimId);
  if (known) return Object.assign(known, { claimId }, expiresAt && { lease });
  for (const earlier of session.recordings) if (earlier.taskId === taskId) earlier.state = "ended";
  const recording: Recording = {
    ...{ transcriptId: newTranscriptId(step.program, claimId), url, taskId, claimId, lease },
    ...{ state: "held", subagent: step.subagent, events: [], commits: [], parts: 0, counted: [] },
  };
  session.recordings.push(recording);
  return recording;
}

/** The claim that a step belongs to: that of the task which it names, or else this agent's newest. */
export function claimFor({ recordings }: Session, { tool, subagent }: Step): Recording | undefined {
  const held = recordings.filter(({ state }) => state === "held");
  const named = tool?.operation && (tool.input.task_id ?? tool.input.id);
  return (
    // The server can report the agent's own release as a loss before the hook of that call has run.
    recordings.filter(isOpen).find(({ taskId }) => taskId === named) ??
    held.findLast((recording) => recording.subagent === subagent) ??
    held.at(-1)
  );
}

/** A session that is resumed days later must not put its prompt on the old task. A runner renews its own claim. */
export function noteLapses({ recordings }: Session): void {
  for (const recording of recordings) {
    const hasLapsed = Date.parse(recording.lease.expiresAt ?? "") < Date.now();
    if (recording.state === "held" && hasLapsed && recording.claimId !== process.env.CAIRN_CLAIM_ID)
      recording.state = "lost";
  }
}

/** Notes a thought on the claimed task, or the end of the claim. */
export function noteOutcome(recording: Recording, tool: ToolCall): void {
  const result = tool.operation && resultOf(tool);
  if (!result) return;
  if (tool.operation === "thought_record" && result.task_id === recording.taskId) recording.hasThought = true;
  const canEnd = tool.operation === "task_update" || tool.operation === "task_release";
  if (canEnd && result.id === recording.taskId && !result.claim) recording.state = "ended";
}
