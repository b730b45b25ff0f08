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
export const judgedTasks = z.object({ tasks: z.array(judgedTask), next_cursor: z.string().nullable() });

export type StartingGates = z.infer<typeof startingGates>;
export type JudgedTask = z.infer<typeof judgedTask>;
