export const OPEN_STATES = ["INIT", "GATHER", "ANALYZE", "PLAN", "APPLY", "VERIFY"] as const;
export const STATES = [...OPEN_STATES, "DONE", "CANCELLED"] as const;
export type State = (typeof STATES)[number];

export const GATES = ["stepwise", "reflection", "ci", "approval", "merged", "independent"] as const;
export type Gate = (typeof GATES)[number];

export const THOUGHT_TYPES = ["plan", "analysis", "decision", "reflection"] as const;
export type ThoughtType = (typeof THOUGHT_TYPES)[number];

export const WAITS = ["ci", "approval", "time", "answer", "gates"] as const;

/** What an agent can do to a task that somebody else made, and a project can reserve for leads. */
export const LIBERTIES = ["cancel", "rewrite"] as const;
export type Liberty = (typeof LIBERTIES)[number];

/** Why an open task can or cannot be handed out. */
export const READINESS = ["ready", "blocked", "waiting", "claimed"] as const;
export type Readiness = (typeof READINESS)[number];

/** Least to most powerful. Each role can do all that the earlier ones can. */
export const ROLES = ["auditor", "agent", "lead", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** Who holds a token that has no secret to start with. */
export const HOLDERS = ["person", "job"] as const;

export const CHECK_STATUSES = ["pending", "success", "skipped", "failure"] as const;
export type CheckStatus = (typeof CHECK_STATUSES)[number];

/** What a prose field reads after its entry was redacted. */
export const REDACTED = "[redacted]";

export const LIMITS = {
  textBytes: 64 * 1024,
  titleCharacters: 1000,
  labelCharacters: 200,
  urlCharacters: 2000,
  batchRecords: 500,
  dependencies: 100,
  labels: 20,
  scopeProjects: 100,
  ownedTokens: 100,
  jobClaims: 20,
  invitationSeconds: 7 * 24 * 60 * 60,
  subtaskLevels: 10,
  requiredChecks: 100,
  repositories: 100,
  defaultCiWaitSeconds: 60 * 60,
  bodyBytes: 4 * 1024 * 1024,
  webhookBytes: 25_000_000,
  jsonDepth: 64,
  defaultPageItems: 50,
  pageItems: 500,
  defaultLeaseSeconds: 15 * 60,
  leaseSeconds: 24 * 60 * 60,
  transcriptParts: 5000,
  partBytes: 1024 * 1024,
  partEvents: 5000,
  partCommits: 20,
  partModels: 5,
} as const;
