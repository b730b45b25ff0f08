import * as z from "zod";
import type { SessionRow } from "../../../schema/tables.ts";
import type { Breach } from "../breach.ts";
import { quote } from "../failure.ts";
import type { Facts } from "../kind.ts";
import { defineKind, NONCE } from "../kind.ts";
import { CRON_ACTOR, needsRole } from "../roles.ts";

export function noSuchSession(session_id: string): Breach {
  return {
    rule: "existence",
    code: "ERR_SESSION_NOT_FOUND",
    cause: `There is no session ${quote(session_id)}.`,
    remedy: "Start one with audit_session_start.",
    fields: { session_id },
  };
}

function alreadyFinalized(session_id: string): Breach {
  return {
    rule: "session",
    code: "ERR_ALREADY_FINALIZED",
    cause: `Session ${session_id} is finalized.`,
    remedy: "merkle_root returns its seal; audit_session_start begins a new one.",
    fields: { session_id },
  };
}

export function needsOpenSession(id: string, session: Facts["session"]): Breach | undefined {
  if (!session) return noSuchSession(id);
  return session.closed_at === null ? undefined : alreadyFinalized(id);
}

export function needsUnsealed(id: string, session: SessionRow | undefined): Breach | undefined {
  if (!session) return noSuchSession(id);
  return session.seal_index === null ? undefined : alreadyFinalized(id);
}

function needsFreeId(session: SessionRow | undefined): Breach | undefined {
  return (
    session && {
      rule: "existence",
      code: "ERR_SESSION_EXISTS",
      cause: `Session ${session.id} already exists.`,
      remedy: "Choose another session_id, or leave it out.",
      fields: { session_id: session.id },
    }
  );
}

function needsRecords(session_id: string, record_count: number): Breach | undefined {
  if (record_count > 0) return undefined;
  return {
    rule: "session",
    code: "ERR_NO_RECORDS",
    cause: `Session ${session_id} has no records, and stays open.`,
    remedy: "Call thought_record with its session_id first.",
    fields: { session_id },
  };
}

/** The cron finishes a seal that somebody began by closing the session. */
function needsSealer({ principal }: Facts): Breach | undefined {
  return principal.actor === CRON_ACTOR ? undefined : needsRole(principal, "agent", "Sealing a session");
}

export const sessionStarted = defineKind({
  subject: "session",
  shape: { session_id: z.string(), for_task: z.string().nullable() },
  prose: ["intent"],
  fold: (_session, { session_id, for_task, actor, at }, { index }) => ({
    log_index: index,
    id: session_id,
    task_id: for_task,
    actor,
    started_at: at,
    closed_at: null,
    seal_index: null,
    root: null,
    record_count: null,
    finalized_at: null,
  }),
  rule: (session, _entry, { principal }) => needsRole(principal, "agent", "Starting a session") ?? needsFreeId(session),
});

/** Written only for a long session, or where appends race the seal. Otherwise the seal itself closes the session. */
export const sessionClosed = defineKind({
  subject: "session",
  shape: { session_id: z.string(), ...NONCE },
  prose: [],
  fold: (session, { at }) => session && { ...session, closed_at: at },
  rule: (session, { session_id }, { principal }) =>
    needsRole(principal, "agent", "Closing a session") ?? needsOpenSession(session_id, session),
});

export const sessionSealed = defineKind({
  subject: "session",
  shape: { session_id: z.string(), root: z.string(), record_count: z.int(), algorithm: z.string() },
  prose: [],
  fold: (session, { root, record_count, at }, { index }) =>
    session && {
      ...session,
      closed_at: at,
      seal_index: index,
      root,
      record_count,
      finalized_at: at,
    },
  rule: (session, { session_id, record_count }, facts) =>
    needsSealer(facts) ?? needsUnsealed(session_id, session) ?? needsRecords(session_id, record_count),
});
