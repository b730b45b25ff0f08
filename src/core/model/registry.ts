import type * as z from "zod";
import type { Breach } from "./breach.ts";
import type { Facts } from "./facts.ts";
import type { Kind, Placement, Stamp } from "./kind.ts";
import { ciReported } from "./kinds/ci.ts";
import { taskClaimed, taskReleased, taskWoken } from "./kinds/claims.ts";
import { taskCommented } from "./kinds/comments.ts";
import { logRepaired, logRestarted, textRedacted } from "./kinds/ledger.ts";
import { policySet } from "./kinds/projects.ts";
import { pullReported } from "./kinds/pulls.ts";
import { taskApproved, taskReopened, taskReworked } from "./kinds/reviews.ts";
import { sessionClosed, sessionSealed, sessionStarted } from "./kinds/sessions.ts";
import { taskCreated, taskDeleted, taskUpdated } from "./kinds/tasks.ts";
import { thoughtRecorded } from "./kinds/thoughts.ts";
import { tokenAccepted, tokenCreated, tokenRevoked, tokenRotated } from "./kinds/tokens.ts";
import { transcriptPart } from "./kinds/transcripts.ts";
import { needsScope } from "./scope.ts";
import type { Part } from "./sentence.ts";
import type { States, Subject } from "./subjects.ts";
import { SUBJECT_KEYS } from "./subjects.ts";

/** Every kind of entry. The type of an entry is derived from this, so a kind that is not here cannot be written. */
export const KINDS = {
  "task.created": taskCreated,
  "task.updated": taskUpdated,
  "task.deleted": taskDeleted,
  "task.claimed": taskClaimed,
  "task.released": taskReleased,
  "task.approved": taskApproved,
  "task.reworked": taskReworked,
  "task.reopened": taskReopened,
  "task.commented": taskCommented,
  "task.woken": taskWoken,
  "project.policy": policySet,
  thought: thoughtRecorded,
  transcript: transcriptPart,
  redaction: textRedacted,
  ci: ciReported,
  pull_request: pullReported,
  "session.started": sessionStarted,
  "session.closed": sessionClosed,
  "session.sealed": sessionSealed,
  "token.created": tokenCreated,
  "token.rotated": tokenRotated,
  "token.accepted": tokenAccepted,
  "token.revoked": tokenRevoked,
  "log.restarted": logRestarted,
  "log.repaired": logRepaired,
};

export type KindName = keyof typeof KINDS;

type Declared = { [Name in KindName]: { kind: Name } & z.infer<z.ZodObject<(typeof KINDS)[Name]["shape"]>> };

/** An entry without its stamp. */
export type EntryFields<Name extends KindName = KindName> = Declared[Name];
export type EntryOf<Name extends KindName> = Stamp & EntryFields<Name>;
export type Entry = EntryOf<KindName> & { task_id?: string; task_seq?: number };

export type SubjectOf<Name extends KindName> = (typeof KINDS)[Name]["subject"];
export type StateOf<Name extends KindName> = States[SubjectOf<Name>];
export type TaskKindName = { [Name in KindName]: SubjectOf<Name> extends "task" ? Name : never }[KindName];

function kindOf(entry: { kind: KindName }): Kind<Subject, Record<never, never>> {
  return KINDS[entry.kind] as unknown as Kind<Subject, Record<never, never>>;
}

export function isKnownKind(kind: unknown): kind is KindName {
  return typeof kind === "string" && Object.hasOwn(KINDS, kind);
}

export function kindsOf(subject: Subject): KindName[] {
  return (Object.keys(KINDS) as KindName[]).filter((kind) => KINDS[kind].subject === subject);
}

/** Which state an entry is folded into. `key` is undefined for an entry that has none. */
export function subjectOf(entry: { kind: KindName }): { subject: Subject; key?: string } {
  const { subject } = kindOf(entry);
  const keyField = SUBJECT_KEYS[subject];
  return { subject, key: keyField && Reflect.get(entry, keyField) };
}

/** Whether the entry is folded into any state. One of an unknown kind may be. */
export function isChange(entry: { kind?: unknown }): boolean {
  return !isKnownKind(entry.kind) || KINDS[entry.kind].subject !== "task" || KINDS[entry.kind].changesTask;
}

/** What the entry's actor did. An entry of a later release is only named. */
export function describeEntry(entry: EntryOf<KindName>): Part[] {
  if (!isKnownKind(entry.kind)) return [`wrote an entry of kind ${entry.kind}`];
  return kindOf(entry)
    .describe(entry as never)
    .flatMap((part) => part || []);
}

export function fold<State extends States[Subject]>(
  before: State | undefined,
  entry: EntryOf<KindName>,
  placement: Placement,
): State | undefined {
  return kindOf(entry).fold(before, entry as never, placement) as State | undefined;
}

export function judge(before: States[Subject] | undefined, entry: EntryOf<KindName>, facts: Facts): Breach | undefined {
  const kind = kindOf(entry);
  return needsScope(kind.subject, before, entry, facts) ?? kind.rule(before, entry as never, facts);
}
