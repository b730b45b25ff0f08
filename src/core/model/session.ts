import type { SessionRow } from "../../schema/tables.ts";
import type { Breach } from "./breach.ts";
import type { Facts } from "./facts.ts";
import { quote } from "./failure.ts";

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
