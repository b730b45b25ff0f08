import * as z from "zod";
import * as field from "./fields.ts";
import { repository } from "./pulls.ts";
import { GATES, LIBERTIES, LIMITS } from "./vocabulary.ts";

export const setPolicy = z.strictObject({
  id: field.label,
  gates: z
    .array(z.enum(GATES))
    .max(GATES.length)
    .optional()
    .describe("Added to each task that is made in it or moved to it"),
  required_checks: z
    .array(field.label)
    .max(LIMITS.requiredChecks)
    .optional()
    .describe("In place of CAIRN_REQUIRED_CHECKS"),
  max_attempts: z
    .int()
    .min(1)
    .max(1000)
    .nullish()
    .describe("Claims before Cairn asks a lead. Kept if left out, and null removes it."),
  leads_only: z
    .array(z.enum(LIBERTIES))
    .max(LIBERTIES.length)
    .nullish()
    .describe("What only a lead may do to another's task. Kept if left out."),
  repositories: z
    .array(repository)
    .max(LIMITS.repositories)
    .nullish()
    .describe("Where its pull requests count, like acme/shop. Kept if left out."),
  ...field.idempotent,
});

export const project = z.object({
  id: z.string(),
  gates: z.array(z.enum(GATES)),
  required_checks: z.array(z.string()).nullable(),
  max_attempts: z.int().optional(),
  leads_only: z.array(z.enum(LIBERTIES)).optional(),
  repositories: z.array(z.string()).optional(),
  policy_index: z.int().nullable().describe("The entry that set the policy"),
  ...field.warned,
});

export const listProjects = z.strictObject({
  limit: field.limit,
  cursor: z.string().max(1000).regex(/^c./s, "must be the next_cursor of an earlier page").optional(),
});
export const projectPage = z.object({ projects: z.array(project), ...field.continued });

export type Project = z.infer<typeof project>;
export type SetPolicy = z.infer<typeof setPolicy>;
