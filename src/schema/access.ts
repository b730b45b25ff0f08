import * as z from "zod";
import * as field from "./fields.ts";
import { LIMITS, ROLES } from "./vocabulary.ts";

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
  ...field.idempotent,
});

export const revokeToken = z.strictObject({ name: field.label, ...field.idempotent });

export const tokenInfo = z.object({
  name: z.string(),
  role: z.enum(ROLES),
  created_at: z.string(),
  expires_at: z.string().nullable(),
  revoked_at: z.string().nullable(),
  projects: z.array(z.string()).optional(),
});

export const createdToken = tokenInfo.extend({ token: z.string().optional().describe("The secret. Shown once.") });
export const tokenList = z.object({ tokens: z.array(tokenInfo) });

export type TokenInfo = z.infer<typeof tokenInfo>;
