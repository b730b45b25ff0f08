import { ROLES, type Role } from "../../schema/vocabulary.ts";
import { Failure } from "../errors.ts";

export const ADMIN_ACTOR = "admin";

export interface Principal {
  actor: string;
  role: Role;
}

export function hasRole({ role }: Principal, least: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(least);
}

export function requireRole(principal: Principal, least: Role, action: string): void {
  if (hasRole(principal, least)) return;
  throw new Failure(
    "ERR_FORBIDDEN",
    `${action} needs the ${least} role, and ${principal.actor} has the ${principal.role} role. Ask someone who has it.`,
    { required_role: least },
  );
}
