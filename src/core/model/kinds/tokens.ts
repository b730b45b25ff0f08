import * as z from "zod";
import type { TokenRow } from "../../../schema/tables.ts";
import { ROLES } from "../../../schema/vocabulary.ts";
import type { Breach } from "../breach.ts";
import { invalidField, quote } from "../failure.ts";
import { defineKind } from "../kind.ts";
import { ADMIN_ACTOR, needsRole } from "../roles.ts";

export function noSuchToken(name: string): Breach {
  const cause = `There is no token named ${quote(name)}.`;
  return { rule: "existence", code: "ERR_NOT_FOUND", cause, remedy: "GET /v1/tokens lists them." };
}

function needsFreeName(name: string, token: TokenRow | undefined): Breach | undefined {
  const refusal = (reason: string): Breach => {
    const { code, message, fields } = invalidField("name", reason);
    return { rule: "existence", code, cause: message, fields };
  };
  if (name.toLowerCase() === ADMIN_ACTOR) return refusal("is reserved, so choose another");
  const cause = `The name ${quote(name)} is taken, and names are never reused.`;
  return token && { ...refusal("is taken"), cause, remedy: "Choose another.", status: 409 };
}

export const tokenCreated = defineKind({
  subject: "token",
  shape: {
    name: z.string(),
    role: z.enum(ROLES),
    token_hash: z.string(),
    expires_at: z.string().nullable(),
    projects: z.array(z.string()).optional(),
  },
  prose: [],
  changesTask: false,
  describe: ({ role, name }) => [`created the ${role} token ${name}`],
  fold: (_token, { name, role, token_hash, expires_at, at }, { index }) => ({
    log_index: index,
    name,
    role,
    token_hash,
    created_at: at,
    expires_at,
    revoke_index: null,
    revoked_at: null,
  }),
  rule: (token, { name }, { principal }) =>
    needsRole(principal, "admin", "Creating a token") ?? needsFreeName(name, token),
});

export const tokenRevoked = defineKind({
  subject: "token",
  shape: { name: z.string() },
  prose: [],
  changesTask: false,
  describe: ({ name }) => [`revoked the token ${name}`],
  fold: (token, { at }, { index }) => token && { ...token, revoke_index: index, revoked_at: at },
  rule: (token, { name }, { principal }) =>
    needsRole(principal, "admin", "Revoking a token") ?? (token ? undefined : noSuchToken(name)),
});
