import * as z from "zod";
import type { SessionRow } from "../../../schema/tables.ts";
import type { Breach } from "../breach.ts";
import { counted } from "../counted.ts";
import type { Facts } from "../facts.ts";
import { defineKind, NONCE } from "../kind.ts";
import { CRON_ACTOR, needsRole } from "../roles.ts";
import { needsOpenSession, needsUnsealed } from "../session.ts";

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
  changesTask: false,
  describe: ({ session_id: id }) => ["started ", { is: "session", id }],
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
  changesTask: false,
  describe: ({ session_id: id }) => ["closed ", { is: "session", id }],
  fold: (session, { at }) => session && { ...session, closed_at: at },
  rule: (session, { session_id }, { principal }) =>
    needsRole(principal, "agent", "Closing a session") ?? needsOpenSession(session_id, session),
});

export const sessionSealed = defineKind({
  subject: "session",
  shape: { session_id: z.string(), root: z.string(), record_count: z.int(), algorithm: z.string() },
  prose: [],
  changesTask: false,
  describe: ({ session_id: id, record_count }) => [
    "sealed ",
    { is: "session", id },
    ` over ${counted(record_count, "thought")}`,
  ],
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
