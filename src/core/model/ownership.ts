// A person can own tokens. None of them may do more than its owner, or outlast them.

import type { TokenRow } from "../../schema/tables.ts";
import type { Breach } from "./breach.ts";
import type { ScopedToken } from "./facts.ts";
import { quote } from "./failure.ts";
import { hasRole, needsRole, type Principal } from "./roles.ts";

type Wanted = Pick<ScopedToken, "role" | "projects" | "expires_at" | "holder"> & { owner: string };

function excessOf(wanted: Wanted, owner: ScopedToken): string | undefined {
  const { name, role, projects, expires_at } = owner;
  if (wanted.holder === "person" || hasRole(wanted, "lead"))
    return "Only an agent's or an auditor's token can have an owner.";
  if (!hasRole(owner, wanted.role)) return `A token of ${name} cannot be above their role, which is ${role}.`;
  if (projects && !wanted.projects?.every((id) => projects.includes(id)))
    return `A token of ${name} cannot reach beyond their projects: ${projects.map(quote).join(", ")}.`;
  const outlasts = expires_at !== null && (wanted.expires_at === null || wanted.expires_at > expires_at);
  return outlasts ? `A token of ${name} cannot outlast their own access, which ends at ${expires_at}.` : undefined;
}

export function needsWithinOwner(wanted: Wanted, owner: ScopedToken | undefined): Breach | undefined {
  if (owner?.holder !== "person" || owner.revoked_at !== null) {
    const cause = `An owner is a person who was invited and is not revoked, and ${quote(wanted.owner)} is none.`;
    return { rule: "existence", code: "INVALID_PARAMS", cause };
  }
  const cause = excessOf(wanted, owner);
  return cause === undefined ? undefined : { rule: "role", code: "ERR_FORBIDDEN", cause };
}

export function needsAdminOrOwner(
  principal: Principal,
  token: Pick<TokenRow, "owner"> | undefined,
  action: string,
): Breach | undefined {
  if (token?.owner === principal.actor) return undefined;
  return needsRole(principal, "admin", principal.isPerson ? `${action} that is not your own` : action);
}
