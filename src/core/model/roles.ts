import type { Role } from "../../schema/vocabulary.ts";
import { ROLES } from "../../schema/vocabulary.ts";
import type { Breach } from "./breach.ts";
import { enforce } from "./breach.ts";

export const ADMIN_ACTOR = "admin";
export const CRON_ACTOR = "system:cron";

/** Ends waits, finishes a task that waited for its gates, and asks about one that has used up its attempts. */
export const WAITS_ACTOR = "system:waits";

export interface Principal {
  actor: string;
  role: Role;
  /** The only projects that it sees and writes. Absent for a token of the whole workspace. */
  projects?: string[];
  /** Came in by an invitation, and so can own tokens. */
  isPerson?: true;
}

/** Cairn's own actors, which have no token. Rules give them only their own kinds of entry. */
export function systemPrincipal(actor: string): Principal {
  return { actor, role: "auditor" };
}

export function hasRole({ role }: Pick<Principal, "role">, least: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(least);
}

export function needsRole(principal: Principal, least: Role, action: string): Breach | undefined {
  if (hasRole(principal, least)) return undefined;
  return {
    rule: "role",
    code: "ERR_FORBIDDEN",
    cause: `${action} needs the ${least} role, and ${principal.actor} has the ${principal.role} role.`,
    remedy: "Ask someone who has it.",
    fields: { required_role: least },
  };
}

export function requireRole(principal: Principal, least: Role, action: string): void {
  enforce(needsRole(principal, least, action));
}
