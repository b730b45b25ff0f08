import * as z from "zod";
import * as field from "./fields.ts";
import { ROLES } from "./vocabulary.ts";

export const listGrants = z.strictObject({ limit: field.limit, cursor: field.cursor });

export const revokeGrant = z.strictObject({ id: field.label, ...field.idempotent });

export const grantInfo = z.object({
  id: z.string(),
  kind: z.enum(["browser", "oauth"]),
  client_name: z.string().nullable().describe("The name that an OAuth client gave itself."),
  redirect_host: z.string().nullable().describe("Where an OAuth client's access was sent."),
  actor: z.string(),
  role: z.enum(ROLES),
  created_at: z.string(),
  expires_at: z.string().describe("The earlier of its own end and its token's. Each OAuth refresh moves its own."),
  ended_at: z.string().nullable(),
  current: z.boolean().describe("Whether this request came through it."),
});

export const grantList = z.object({ grants: z.array(grantInfo), ...field.continued });

export type GrantInfo = z.infer<typeof grantInfo>;
export type GrantList = z.infer<typeof grantList>;
