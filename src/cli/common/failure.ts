import { IncompleteProof } from "../../core/model/incomplete.ts";
import { DamageFound, Unwitnessed } from "../../core/proof/damage.ts";
import { CliError, EXIT, type JsonOption, printLines } from "./output.ts";

function asCliError(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof DamageFound) {
    const { index, task_id } = error.location;
    const place = `${index === undefined ? "" : ` at index ${index}`}${task_id === undefined ? "" : `, task ${task_id}`}`;
    const verdict =
      error instanceof Unwitnessed
        ? "NOT WITNESSED"
        : error instanceof IncompleteProof
          ? "INCOMPLETE"
          : `BROKEN${place}`;
    return new CliError(EXIT.broken, `${verdict}: ${error.message}.`, {
      valid: false,
      index,
      task_id,
      cause: error.message,
    });
  }
  const { message, syscall } = error as NodeJS.ErrnoException;
  return new CliError(syscall ? EXIT.usage : EXIT.unanswered, message);
}

/** Prints why a command failed, and sets its exit code. */
export function reportFailure(thrown: unknown, { json }: JsonOption): void {
  const { exitCode, message, fields } = asCliError(thrown);
  if (json) printLines([JSON.stringify({ error: message, ...fields })]);
  else printLines([message], process.stderr);
  process.exitCode = exitCode;
}
