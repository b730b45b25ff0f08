import * as z from "zod";
import type { TokenRow } from "../../../schema/tables.ts";
import { LIMITS, ROLES } from "../../../schema/vocabulary.ts";
import type { Breach } from "../breach.ts";
import { invalidField, quote } from "../failure.ts";
import { defineKind, type EntryWith, FLAG } from "../kind.ts";
import { needsAdminOrOwner, needsWithinOwner } from "../ownership.ts";
import { ADMIN_ACTOR, hasRole, needsRole } from "../roles.ts";
import { toUtc } from "../time.ts";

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

function needsLive(name: string, token: TokenRow | undefined): Breach | undefined {
  if (!token) return noSuchToken(name);
  if (token.revoked_at === null) return undefined;
  return { rule: "existence", code: "ERR_INVALID_TRANSITION", cause: `The token ${name} was revoked.` };
}

export function invitationEnd(invited_at: string): string {
  return toUtc(Date.parse(invited_at) + LIMITS.invitationSeconds * 1000);
}

const CREATED = {
  name: z.string(),
  role: z.enum(ROLES),
  token_hash: z.string(),
  expires_at: z.string().nullable(),
  projects: z.array(z.string()).optional(),
  owner: z.string().optional(),
  invite: FLAG,
  identity: z.object({ issuer: z.string(), claims: z.record(z.string(), z.string()) }).optional(),
};

type Created = EntryWith<typeof CREATED>;

function holderOf({ invite, identity }: Created): TokenRow["holder"] {
  return invite ? "person" : identity ? "job" : null;
}

function needsJobRole(entry: Created): Breach | undefined {
  if (!entry.identity || !(entry.invite || hasRole(entry, "lead"))) return undefined;
  return { rule: "role", code: "INVALID_PARAMS", cause: "A job is an agent or an auditor, and takes no invitation." };
}

export const tokenCreated = defineKind({
  subject: "token",
  shape: CREATED,
  prose: [],
  changesTask: false,
  describe: ({ role, name, owner, invite, identity }) => [
    invite ? `invited ${name} as ${role}` : `created the ${role} token ${name}`,
    identity && ` for jobs of ${identity.issuer}`,
    owner && `, owned by ${owner}`,
  ],
  fold: (_token, entry, { index }) => ({
    log_index: index,
    name: entry.name,
    role: entry.role,
    token_hash: entry.token_hash,
    created_at: entry.at,
    expires_at: entry.expires_at,
    revoke_index: null,
    revoked_at: null,
    holder: holderOf(entry),
    owner: entry.owner ?? null,
    issuer: entry.identity?.issuer ?? null,
    subject_hash: null,
    invited_at: entry.invite ? entry.at : null,
    renewed_at: null,
  }),
  rule(token, entry, facts) {
    const [{ name, owner }, holder] = [entry, holderOf(entry)];
    return (
      (holder === null
        ? needsAdminOrOwner(facts.principal, { owner: owner ?? null }, "Creating a token")
        : needsRole(facts.principal, "admin", `Bringing in a ${holder}`)) ??
      needsJobRole(entry) ??
      (owner === undefined ? undefined : needsWithinOwner({ ...entry, holder, owner }, facts.owner)) ??
      needsFreeName(name, token)
    );
  },
});

/** A new secret, or for a person a new invitation, which also ends their binding to a provider. */
export const tokenRotated = defineKind({
  subject: "token",
  shape: { name: z.string(), token_hash: z.string(), invite: FLAG },
  prose: [],
  changesTask: false,
  describe: ({ name, invite }) => [invite ? `invited ${name} again` : `gave the token ${name} a new secret`],
  fold: (token, { token_hash, invite, at }) =>
    token && { ...token, token_hash, issuer: null, subject_hash: null, invited_at: invite ? at : null, renewed_at: at },
  rule(token, { name, invite = false }, { principal }) {
    const isFitting = token?.holder === (invite ? "person" : null);
    const cause = `${name} is a ${token?.holder ?? "plain token"}, and gets no new ${invite ? "invitation" : "secret"}.`;
    return (
      needsAdminOrOwner(principal, token, "Rotating a token") ??
      needsLive(name, token) ??
      (isFitting ? undefined : { rule: "existence", code: "ERR_INVALID_TRANSITION", cause })
    );
  },
});

/** A person used their invitation. With `issuer`, that provider vouched for them. Without, they were given a secret. */
export const tokenAccepted = defineKind({
  subject: "token",
  shape: {
    name: z.string(),
    token_hash: z.string(),
    issuer: z.string().optional(),
    subject_hash: z.string().optional(),
  },
  prose: ["subject", "email"],
  changesTask: false,
  describe: ({ issuer }) => ["accepted their invitation", issuer && `, and ${issuer} vouched for them`],
  fold: (token, { token_hash, issuer = null, subject_hash = null, at }) =>
    token && { ...token, token_hash, issuer, subject_hash, invited_at: null, renewed_at: at },
  rule(token, { name, actor, at }) {
    const isOpen = actor === name && token?.invited_at && at < invitationEnd(token.invited_at);
    const cause = `${actor} had no open invitation as ${name}.`;
    return needsLive(name, token) ?? (isOpen ? undefined : { rule: "role", code: "ERR_FORBIDDEN", cause });
  },
});

export const tokenRevoked = defineKind({
  subject: "token",
  shape: { name: z.string() },
  prose: [],
  changesTask: false,
  describe: ({ name }) => [`revoked the token ${name}`],
  fold: (token, { at }, { index }) => token && { ...token, revoke_index: index, revoked_at: at },
  rule: (token, { name }, { principal }) =>
    needsAdminOrOwner(principal, token, "Revoking a token") ?? (token ? undefined : noSuchToken(name)),
});
