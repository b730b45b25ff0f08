import * as z from "zod";
import * as field from "./fields.ts";
import { HOLDERS, LIMITS, ROLES } from "./vocabulary.ts";

/** GitLab's ids are strings and GitHub's too, though people write them as numbers. */
const claimValue = z.union([field.url.min(1), z.int(), z.boolean()]);

export const jobIdentity = z.strictObject({
  issuer: field.url.trim().describe("Like https://token.actions.githubusercontent.com"),
  claims: z.record(field.label, claimValue).describe("A JWT must have each of these exactly"),
});

export const createToken = z.strictObject({
  name: field.newId.describe("The actor of all that the token does. Never reused."),
  role: z.enum(ROLES),
  projects: z
    .array(field.label)
    .min(1, "must name a project, or be left out for the whole workspace")
    .max(LIMITS.scopeProjects)
    .optional()
    .describe("Limits the token to these projects")
    .register(field.spelling, { refusesEmpty: true }),
  expires_at: field.time.optional().register(field.spelling, { refusesEmpty: true }),
  invite: z.boolean().optional().describe("For a person. The reply has invite_url, and no secret."),
  identity: jobIdentity.optional().describe("For a job, which sends its own JWT as the bearer"),
  owner: field.label
    .nullish()
    .describe("The person whom it is revoked with. A person's default is themselves, and null is nobody."),
  ...field.idempotent,
});

export const nameToken = z.strictObject({ name: field.label, ...field.idempotent });

export const tokenInfo = z.object({
  name: z.string(),
  role: z.enum(ROLES),
  created_at: z.string(),
  expires_at: z.string().nullable(),
  revoked_at: z.string().nullable(),
  projects: z.array(z.string()).optional(),
  created_by: z.string(),
  holder: z.enum(HOLDERS).optional().describe("Absent for a token that is only a secret"),
  owner: z.string().optional(),
  identity: z.object({ issuer: z.string(), claims: z.record(z.string(), z.string()) }).optional(),
  issuer: z.string().optional().describe("The provider that a person signs in at"),
  invite_expires_at: z.string().optional().describe("Present until a person's invitation is used"),
  renewed_at: z.string().optional().describe("When it was last rotated, or its invitation used"),
});

export const createdToken = tokenInfo.extend({
  token: z.string().optional().describe("The secret. Shown once."),
  invite_url: z.string().optional().describe("Works once, within a week. Shown once."),
});
export const revokedToken = tokenInfo.extend({
  owned_tokens: z.array(z.string()).describe("Those that it owned, which are revoked too"),
  held_tasks: z
    .array(z.object({ id: z.string(), actor: z.string() }))
    .describe("The first claims that any of them still holds"),
});
export const tokenList = z.object({ tokens: z.array(tokenInfo) });

export type CreateToken = z.infer<typeof createToken>;
export type TokenInfo = z.infer<typeof tokenInfo>;
export type CreatedToken = z.infer<typeof createdToken>;
export type RevokedToken = z.infer<typeof revokedToken>;
