// What Cloudflare enforces and Miniflare does not, and the errors in which it says so.

export interface Limits {
  /** Of one value, and of one row. */
  valueBytes: number;
  callsAnInvocation: number;
  /** Stands in for the 30 seconds that a call may take, since a count does not depend on the machine. */
  rowsACall: number;
  /** How long D1 gives each call before it takes the next. At 0 nothing waits, so no queue forms. */
  callMs: number;
  /** Cloudflare does not say how many calls may wait. */
  queuedCalls: number;
  databaseBytes: number;
  /** Added to the database's size, so that a test need not write gigabytes. */
  ballastBytes: number;
}

export const PAID_PLAN: Limits = {
  valueBytes: 2_000_000,
  callsAnInvocation: 1000,
  rowsACall: 1_000_000,
  callMs: 0,
  queuedCalls: 500,
  databaseBytes: 10_000_000_000,
  ballastBytes: 0,
};

const dailyLimit = (kind: string): string =>
  `D1_ERROR: Your account has exceeded D1's free tier daily row ${kind} limit. Upgrade to a paid plan or wait until tomorrow (midnight UTC) to continue.`;

/** From https://developers.cloudflare.com/d1/observability/debug-d1/. The last two are the runtime's own. */
export const ERRORS = {
  codeUpdated: "D1_ERROR: D1 DB reset because its code was updated.",
  startFailed: "D1_ERROR: Internal error while starting up D1 DB storage caused object to be reset.",
  connectionLost: "D1_ERROR: Network connection lost.",
  replicaLost: "D1_ERROR: Replica disconnected from primary.",
  storageReset: "D1_ERROR: Internal error in D1 DB storage caused object to be reset.",
  unresolved: "D1_ERROR: Cannot resolve D1 DB due to transient issue on remote node.",
  streamCut: "D1_ERROR: Can't read from request stream because client disconnected.",
  timedOut: "D1_ERROR: D1 DB storage operation exceeded timeout which caused object to be reset.",
  queuedTooLong: "D1_ERROR: D1 DB is overloaded. Requests queued for too long.",
  queueFull: "D1_ERROR: D1 DB is overloaded. Too many requests queued.",
  outOfMemory: "D1_ERROR: D1 DB's isolate exceeded its memory limit and was reset.",
  outOfTime: "D1_ERROR: D1 DB exceeded its CPU time limit and was reset.",
  resultTooLarge: "D1_ERROR: D1 query result exceeded the maximum response size limit of 50 MB",
  noStatement: "D1_ERROR: No SQL statements detected.",
  databaseFull: "D1_ERROR: Exceeded maximum DB size.",
  accountFull:
    "D1_ERROR: Your account has exceeded D1's maximum account storage limit, please contact Cloudflare to raise your limit",
  dailyReads: dailyLimit("read"),
  dailyWrites: dailyLimit("write"),
  internal: "internal error; reference = 0123456789abcdefghijklmn",
  tooManyCalls: "Too many API requests by single worker invocation.",
};

/** With the codes of https://developers.cloudflare.com/r2/api/error-codes/. The binding puts its method's name in front. */
export const R2_ERRORS = {
  internal: "We encountered an internal error. Please try again. (10001)",
  notEntitled: "Please enable R2 through the Cloudflare Dashboard. (10042)",
  unavailable: "The service is temporarily unavailable. (10043)",
  sameKey: "Reduce your concurrent request rate for the same object. (10058)",
  tooManyKeys: "The number of keys in the request must be between 1 and 1000 inclusive. (10027)",
};

export const TOO_BIG = "D1_ERROR: string or blob too big: SQLITE_TOOBIG";

/** An error for the next calls whose SQL holds the text `sql`. A call to the bucket counts as SQL like "R2 put". */
export interface Fault {
  message: string;
  when: "before" | "after";
  sql: string;
  times: number;
}
