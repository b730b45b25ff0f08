// The ledger's entries. These fields are hashed and signed: add to them, never change them. See docs/formats.md.
import type { CheckStatus, Gate, Role, State, ThoughtType } from "./vocabulary.ts";

export interface TaskFields {
  project_id: string | null;
  status: State;
  priority: string | null;
  assignee: string | null;
  depends_on: string[];
  gates: Gate[];
  commit: string | null;
}

export type ProseField = "title" | "description";

/** What let a task become DONE. The numbers are ledger indexes. */
export interface Evidence {
  gates: Gate[];
  thought: number;
  reflection?: number;
  ci?: number[];
  approval?: number;
}

export interface CiResult {
  commit: string;
  source: "github" | "gitlab" | "webhook";
  repository: string | null;
  event: string;
  workflow: string | null;
  name: string;
  run_id: number;
  /** For a child pipeline: the run that started it. */
  parent_run_id?: number;
  attempt: number;
  status: CheckStatus;
  /** The provider's own word for the status. */
  conclusion: string;
  provider_time: string | null;
}

/** Set when a write went past a running lease. */
interface Forced {
  forced?: true;
}

export type TaskChange =
  | ({ kind: "task.created"; prose: ProseField[] } & TaskFields)
  | ({
      kind: "task.updated";
      prose?: ProseField[];
      description?: null;
      from_status?: State;
      evidence?: Evidence;
    } & Partial<TaskFields> &
      Forced)
  | { kind: "task.deleted" }
  | ({ kind: "task.claimed"; claim_id: string; agent_id: string; expires_at: string; renewed?: true } & Forced)
  | ({ kind: "task.released"; claim_id: string } & Forced)
  | { kind: "task.approved"; commit: string | null }
  | { kind: "redaction"; index: number; target_seq: number };

interface Thought {
  kind: "thought";
  id: string;
  type: ThoughtType;
  agent_id: string;
  session_id: string | null;
  timestamp: string;
  prev_hash: string;
  hash: string;
}

type WorkspaceChange =
  | ({ kind: "ci"; result_id: string } & CiResult)
  | { kind: "session.started"; session_id: string; for_task: string | null }
  | { kind: "session.sealed"; session_id: string; root: string; record_count: number; algorithm: string }
  | { kind: "token.created"; name: string; role: Role; token_hash: string; expires_at: string | null }
  | { kind: "token.revoked"; name: string }
  | { kind: "redaction"; index: number }
  | {
      kind: "log.restarted";
      origin: string;
      previous_checkpoint: string;
      previous_key: string;
    };

export interface Stamp {
  v: 1;
  at: string;
  actor: string;
  detail_hash?: string;
}

interface OfTask {
  task_id: string;
  task_seq: number;
}

export type TaskEntry = Stamp & OfTask & TaskChange;
export type Entry =
  TaskEntry | (Stamp & OfTask & Thought) | (Stamp & WorkspaceChange & Partial<Record<keyof OfTask, never>>);
export type EntryOf<Kind extends Entry["kind"]> = Extract<Entry, { kind: Kind }>;

/** The prose beside an entry, which redaction can erase. */
export type Prose = Partial<Record<ProseField | "intent" | "reason" | "url", string>>;
