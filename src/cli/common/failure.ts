import { ADVICE } from "../../core/model/advice.ts";
import { IncompleteProof } from "../../core/model/incomplete.ts";
import { Contradiction, DamageFound, OtherKey, ShorterExport, Unwitnessed } from "../../core/proof/damage.ts";
import { CliError, EXIT, type JsonOption, printLines } from "./output.ts";

/** A checkpoint that the auditor kept fails its check. No copy from the server can stand in for it. */
export class DamagedCheckpoint extends DamageFound {}

/** Where the thing that failed its check came from. */
type Source = "file" | "server";

function adviceFor(error: DamageFound, source: Source): string {
  if (error instanceof Unwitnessed) return ADVICE.unwitnessed;
  if (error instanceof IncompleteProof) return ADVICE.incompleteProof;
  if (error instanceof OtherKey) return ADVICE.otherKey;
  if (error instanceof ShorterExport) return ADVICE.shorterExport;
  if (error instanceof DamagedCheckpoint) return ADVICE.damagedCheckpoint;
  if (error instanceof Contradiction)
    return source === "file" ? ADVICE.contradiction : `${ADVICE.contradiction} ${ADVICE.serversCheckpoint}`;
  return source === "file" ? ADVICE.damagedFile : `${ADVICE.damagedAnswer} ${ADVICE.repair}`;
}

function failedCheck(error: DamageFound, source: Source): CliError {
  const { index, task_id } = error.location;
  const place = `${index === undefined ? "" : ` at index ${index}`}${task_id === undefined ? "" : `, task ${task_id}`}`;
  const verdict =
    error instanceof Unwitnessed ? "NOT WITNESSED" : error instanceof IncompleteProof ? "INCOMPLETE" : `BROKEN${place}`;
  return new CliError(EXIT.broken, `${verdict}: ${error.message}.`, {
    valid: false,
    index,
    task_id,
    cause: error.message,
    next_step: adviceFor(error, source),
  });
}

/** For a command that checks what the server sends, where asking for a fresh copy would be no help. */
export function blameServer(error: unknown): never {
  throw error instanceof DamageFound ? failedCheck(error, "server") : error;
}

function asCliError(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof DamageFound) return failedCheck(error, "file");
  const { message, syscall } = error as NodeJS.ErrnoException;
  return new CliError(syscall ? EXIT.usage : EXIT.unanswered, message);
}

/** Prints why a command failed, and sets its exit code. */
export function reportFailure(thrown: unknown, { json }: JsonOption): void {
  const { exitCode, message, fields } = asCliError(thrown);
  const { next_step } = fields as { next_step?: string };
  if (json) printLines([JSON.stringify({ error: message, ...fields })]);
  else printLines(next_step ? [message, next_step] : [message], process.stderr);
  process.exitCode = exitCode;
}
