// Tells the platform's errors apart, and decides which are worth another try.

import { ADVICE } from "../model/advice.ts";
import { Failure, unavailable } from "../model/failure.ts";
import { logEvent } from "./logging.ts";
import { misconfigured } from "./settings.ts";

/** The errors that Cloudflare says to retry. Retrying any other would only add load. */
const TRANSIENT =
  /Network connection lost|Replica disconnected|storage caused object to be reset|code was updated|transient issue|Can't read from request stream/i;
const PLATFORM =
  /^D1_|^KV |^(get|put|head|list|delete): |overloaded|Durable Object|internal error; reference|Too many (API |sub)requests/i;

/** What workerd says when an object still runs a release that lacks the method, or the whole class. */
const OTHER_RELEASE = /RPC receiver does not implement the method|does not export a Durable Object class/;

const MAY_BE_STORED = "A write may have been stored, so repeat it with the same idempotency_key.";

function objectLimit(cloudflaresName: string, limit: string, advice = ""): [RegExp, string] {
  return [
    new RegExp(`Exceeded allowed ${cloudflaresName} in Durable Objects free tier`, "i"),
    `The free plan's daily limit on ${limit} is used up. Wait until midnight UTC, or have an operator move to the paid plan.${advice}`,
  ];
}

/** Limits that no retry gets past, each with what to do about it. */
const EXHAUSTED: [RegExp, string][] = [
  [
    /Exceeded maximum DB size|SQLITE_FULL/,
    "The database is full. Reads and exports still work. An operator must move to a larger plan or disk, or export the history and start a new deployment.",
  ],
  [
    /maximum account storage limit/,
    "The Cloudflare account has no D1 storage left. An operator must delete other databases, or have the limit raised.",
  ],
  [
    /free tier daily row/,
    "D1's free plan allows no more rows today. Wait until midnight UTC, or have an operator move to the paid plan.",
  ],
  objectLimit("volume of requests", "requests to Durable Objects"),
  objectLimit("duration", "the running time of Durable Objects", " Calls with wait_seconds use the most of it."),
  objectLimit("rows written", "rows written by Durable Objects"),
  objectLimit("rows read", "rows read by Durable Objects"),
  objectLimit(".+", "Durable Objects"),
];

/** The triggers and constraints that a correct write runs into when another got in first. */
const GUARDS = [
  "CHECK constraint failed: stale_read",
  "UNIQUE constraint failed: idempotency_keys.actor, idempotency_keys.key:",
  "NOT NULL constraint failed: ledger.mac",
  "NOT NULL constraint failed: idempotency_keys.digest",
  "task_seq must be the last plus one",
  "a thought must link to the last one of its task",
  "a record needs its session to be open",
  "thought records cannot be replaced",
  "sessions cannot be replaced",
  "a session is only closed, then sealed",
  "a token is only revoked, once",
];

/** Drizzle wraps D1's errors in one that lists the bound values, which must never reach a log or a caller. */
export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return "";
  return "params" in error ? messageOf(error.cause) : error.message;
}

/** SQLite refused one of a batch's statements, so nothing of the batch was written. */
export function isRolledBack(error: unknown): boolean {
  return !(error instanceof Failure) && /SQLITE_(CONSTRAINT|ERROR|MISMATCH|TOOBIG)/.test(messageOf(error));
}

/** A guard rolled the batch back: what its writer had read is stale. */
export function isGuardAbort(error: unknown): boolean {
  return isRolledBack(error) && GUARDS.some((guard) => messageOf(error).includes(guard));
}

/** After one of these the write may or may not have been committed. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof Error) || error instanceof Failure || "overloaded" in error) return false;
  if (EXHAUSTED.some(([pattern]) => pattern.test(messageOf(error)))) return false;
  return "retryable" in error || "durableObjectReset" in error || TRANSIENT.test(messageOf(error));
}

/** Waits before try number `attempt`. The jitter keeps two writers from colliding in step. */
export async function backOff(attempt: number): Promise<void> {
  if (attempt > 2) await scheduler.wait(Math.random() * 2 ** attempt * 2);
}

/** For a log line. An error's message can quote the data that it choked on, so that is left out. */
export function describeError(error: unknown): { type: string; frames: string[] } {
  const { name, message, stack } = error instanceof Error ? error : new Error();
  const frames = stack?.replace(message, "").match(/^\s+at .*/gm) ?? [];
  return { type: name, frames: frames.map((frame) => frame.trim()) };
}

/** SQLite or Drizzle could not parse a JSON column. Cairn writes only sound JSON, so someone else edited the row. */
function isMalformedRow(error: unknown): boolean {
  if (error instanceof SyntaxError) return Boolean(error.stack?.includes("mapFromDriverValue"));
  return messageOf(error).startsWith("D1_ERROR: malformed JSON");
}

function storageFailure(error: unknown): Failure {
  const message = messageOf(error);
  if (isGuardAbort(error)) return unavailable("Other writes kept getting in first.");
  const exhausted = EXHAUSTED.find(([pattern]) => pattern.test(message));
  if (exhausted) return new Failure("ERR_UNAVAILABLE", `${exhausted[1]} ${MAY_BE_STORED}`, { retryable: false });
  if (message.includes("the row of the session contradicts its entries")) {
    const cause = `The session's row was edited, so nothing was stored. Use a new session. ${ADVICE.repair}`;
    return new Failure("ERR_HISTORY_DAMAGED", cause);
  }
  if (message.includes("SQLITE_CONSTRAINT")) {
    return misconfigured(
      "a constraint of the database refused the write. The server's log names it under the request id",
    );
  }
  return /no such (table|column)/.test(message)
    ? unavailable("The database lacks its tables: an operator must apply the migrations.")
    : unavailable("Storage did not answer.");
}

/** For some minutes after a deploy, a Worker can meet a Durable Object that runs another release. */
export function midUpgrade(): Failure {
  return unavailable("Cairn is being upgraded, and a part of it still runs another release.");
}

/** What to tell the caller. An error that is not a Failure is logged. */
export function toFailure(error: unknown, requestId?: string): Failure {
  if (error instanceof Failure) return error;
  const message = messageOf(error);
  if (isMalformedRow(error)) {
    logEvent("error", "malformed_row", { request_id: requestId });
    return new Failure(
      "ERR_HISTORY_DAMAGED",
      `A stored row is damaged: it holds malformed JSON. audit_verify_chain says which. ${ADVICE.repair}`,
    );
  }
  if (OTHER_RELEASE.test(message)) {
    logEvent("error", "other_release", { request_id: requestId, cause: message });
    return midUpgrade();
  }
  if (isTransient(error) || PLATFORM.test(message)) {
    logEvent("error", "storage_fault", { request_id: requestId, cause: message });
    return storageFailure(error);
  }
  logEvent("error", "bug", { request_id: requestId, ...describeError(error) });
  return new Failure(
    "HANDLER_ERROR",
    `Cairn met an internal error. Give the request id to its operator. ${MAY_BE_STORED}`,
  );
}

/** Runs work that no caller waits for, so that only the log can tell of its failure. */
export async function runChore(chore: string, work: () => Promise<unknown>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const { code, message } = toFailure(error);
    logEvent("error", "chore_failed", { chore, code, cause: message });
  }
}
