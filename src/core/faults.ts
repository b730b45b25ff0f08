// Tells the platform's errors apart, and decides which are worth another try.
import { Failure, unavailable } from "./errors.ts";
import { logEvent } from "./logging.ts";

const TRANSIENT = /Network connection lost|storage caused object to be reset|code was updated|transient issue/i;
const PLATFORM = /^D1_|^KV |overloaded|Durable Object/i;

/** Drizzle wraps D1's errors in one that lists the bound values, which must never reach a log or a caller. */
function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return "";
  return "params" in error ? messageOf(error.cause) : error.message;
}

/** A constraint or trigger aborted the batch: nothing was written, and what the writer had read is stale. */
export function isGuardAbort(error: unknown): boolean {
  return !(error instanceof Failure) && /SQLITE_CONSTRAINT/.test(messageOf(error));
}

/** After one of these the write may or may not have been committed. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof Error) || error instanceof Failure || "overloaded" in error) return false;
  return "retryable" in error || "durableObjectReset" in error || TRANSIENT.test(messageOf(error));
}

/** Waits before try number `attempt`. The jitter keeps two writers from colliding in step. */
export async function backOff(attempt: number): Promise<void> {
  if (attempt > 2) await scheduler.wait(Math.random() * 2 ** attempt * 2);
}

/** What to tell the caller. An error that is not a Failure is logged. */
export function toFailure(error: unknown, requestId?: string): Failure {
  if (error instanceof Failure) return error;
  const message = messageOf(error);
  if (isTransient(error) || PLATFORM.test(message)) {
    logEvent("error", "storage_fault", { request_id: requestId, cause: message });
    return /no such table/.test(message)
      ? unavailable("The database lacks its tables: an operator must apply the migrations.")
      : unavailable("Storage did not answer.");
  }
  // A bug's message can quote the data that it choked on, so only its type and frames are logged.
  const { name, stack } = error instanceof Error ? error : new Error();
  const frames = stack?.replace((error as Error).message, "").match(/^\s+at .*/gm) ?? [];
  logEvent("error", "bug", { request_id: requestId, type: name, frames: frames.map((frame) => frame.trim()) });
  return new Failure("HANDLER_ERROR", "Cairn met an internal error. Give the request id to its operator.");
}
