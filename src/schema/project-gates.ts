import * as z from "zod";
import * as field from "./fields.ts";
import { GATES, STATES } from "./vocabulary.ts";

export const projectId = z.strictObject({ id: field.label });
export const startingGates = z.object({ gates: z.array(z.enum(GATES)) });

export const judgeCommit = projectId.extend({ commit: field.commit, limit: field.limit, cursor: field.cursor });

const judgedTask = z.object({
  id: z.string(),
  title: z.string(),
  status: z.enum(STATES),
  unmet: z.array(z.object({ field: z.string(), cause: z.string(), remedy: z.string() })),
});
export const judgedTasks = z.object({
  tasks: z.array(judgedTask),
  next_cursor: z.string().nullable(),
  shared_by: z.int().optional().describe("How many tasks of any project name the commit, if several do"),
  merge_group: z
    .object({ pull_request: z.object({ number: z.int(), head: z.string() }).nullable() })
    .optional()
    .describe("Present if the commit is a merge group's. Its pull request is null if you can see no event of it."),
});

export type StartingGates = z.infer<typeof startingGates>;
export type JudgedTask = z.infer<typeof judgedTask>;
export type JudgedTasks = z.infer<typeof judgedTasks>;
