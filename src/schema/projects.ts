import * as z from "zod";
import * as field from "./fields.ts";
import { GATES, LIMITS } from "./vocabulary.ts";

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
  ...field.idempotent,
});

export const project = z.object({
  id: z.string(),
  gates: z.array(z.enum(GATES)),
  required_checks: z.array(z.string()).nullable(),
  policy_index: z.int().nullable().describe("The entry that set the policy"),
});

export const listProjects = z.strictObject({
  limit: field.limit,
  cursor: z.string().max(1000).regex(/^c./s, "must be the next_cursor of an earlier page").optional(),
});
export const projectPage = z.object({ projects: z.array(project), ...field.continued });

export type Project = z.infer<typeof project>;
