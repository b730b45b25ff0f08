/** Each code's HTTP status, and whether it is a refusal by the rules, which MCP reports inside `data`. */
export const ERROR_CODES = {
  INVALID_PARAMS: { status: 400, byRule: false },
  ERR_NOT_FOUND: { status: 404, byRule: true },
  ERR_TASK_EXISTS: { status: 409, byRule: true },
  ERR_INVALID_TRANSITION: { status: 409, byRule: true },
  ERR_WRITEBACK_REQUIRED: { status: 409, byRule: true },
  ERR_GATE_FAILED: { status: 409, byRule: true },
  ERR_CLAIMED: { status: 409, byRule: true },
  ERR_CONFLICT: { status: 409, byRule: true },
  ERR_SESSION_EXISTS: { status: 409, byRule: true },
  ERR_SESSION_NOT_FOUND: { status: 404, byRule: true },
  ERR_NO_RECORDS: { status: 409, byRule: true },
  ERR_ALREADY_FINALIZED: { status: 409, byRule: true },
  ERR_NOT_FINALIZED: { status: 409, byRule: true },
  ERR_IDEMPOTENCY_CONFLICT: { status: 409, byRule: true },
  ERR_UNAUTHORIZED: { status: 401, byRule: false },
  ERR_FORBIDDEN: { status: 403, byRule: true },
  ERR_TOO_LARGE: { status: 413, byRule: false },
  ERR_RATE_LIMITED: { status: 429, byRule: false },
  ERR_UNAVAILABLE: { status: 503, byRule: false },
  ERR_LOG_DIVERGED: { status: 409, byRule: false },
  ERR_HISTORY_DAMAGED: { status: 503, byRule: false },
  ERR_TRANSCRIPTS_OFF: { status: 501, byRule: false },
  ERR_BACKUP_OFF: { status: 501, byRule: false },
  HANDLER_ERROR: { status: 500, byRule: false },
} as const;

export type ErrorCode = keyof typeof ERROR_CODES;

export interface ErrorBody {
  code: ErrorCode;
  message: string;
  [field: string]: unknown;
}

/** An error that is meant for the caller. Its message names the cause and the next step. */
export class Failure extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly fields: Record<string, unknown> = {},
    readonly status: number = ERROR_CODES[code].status,
  ) {
    super(message);
  }

  get body(): ErrorBody {
    return { code: this.code, message: this.message, ...this.fields };
  }
}

export interface Issue {
  path: PropertyKey[];
  message: string;
  [field: string]: unknown;
}

export function invalidParams(issues: Issue[]): Failure {
  const causes = issues.map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return new Failure("INVALID_PARAMS", `Invalid input. ${causes.join("; ")}.`, { details: { issues } });
}

export function invalidField(path: string, message: string): Failure {
  return invalidParams([{ code: "custom", path: path ? path.split(".") : [], message }]);
}

export function unavailable(cause: string): Failure {
  return new Failure(
    "ERR_UNAVAILABLE",
    `${cause} Try again shortly. A write may have been stored, so repeat it with the same idempotency_key.`,
    { retryable: true, retry_after: 1 },
  );
}

/** Quotes a caller's text for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 200 ? `${text.slice(0, 200)}…` : text);
}
