import * as z from "zod";
import * as field from "./fields.ts";
import { pullRequest } from "./pulls.ts";
import { ofEachField } from "./task-fields.ts";
import { usage } from "./transcripts.ts";
import { CHECK_STATUSES, LIBERTIES, LIMITS, STATES, WAITS } from "./vocabulary.ts";

const status = z.enum(STATES);

const leaseProof = {
  claim_id: field.label.optional().describe("From task_claim. Needed while the lease runs."),
  force: z.boolean().optional().describe("Override a lease (a lead, or the holder's token). Recorded."),
};

const ifRevision = {
  if_revision: z
    .int()
    .min(1)
    .optional()
    .describe("Refuse if the task has changed since this revision")
    .register(field.spelling, { zeroIsUnset: true }),
};

export const ifSeen = {
  if_seen: field.count
    .optional()
    .describe(
      "The log_index of the newest entry that you saw. Refuse if a thought, a comment or another CI verdict came after it.",
    ),
};

export const CLEARABLE = [
  "description",
  "project_id",
  "priority",
  "assignee",
  "commit",
  "parent_id",
  "labels",
  "depends_on",
  "gates",
] as const;

export const taskId = z.strictObject({ id: field.label });

export const createTask = z.strictObject({
  title: field.title,
  id: field.newId.optional().describe("Like PAY-142. Default: a UUID, or the parent's id with a suffix"),
  description: field.text.optional(),
  ...ofEachField("create"),
  ...field.idempotent,
});

const listEdit = z.array(field.label).max(LIMITS.dependencies).optional();

const patch = z
  .strictObject({
    title: field.title.optional(),
    description: field.text.nullish(),
    ...ofEachField("patch"),
    add_labels: listEdit,
    remove_labels: listEdit,
    add_depends_on: listEdit,
    remove_depends_on: listEdit,
    clear: z.array(z.enum(CLEARABLE)).max(CLEARABLE.length).optional().describe("Fields to empty"),
  })
  .register(field.spelling, { blanksAreUnsetBeside: "clear" });

export const updateTask = taskId.extend({
  patch: patch.describe('The fields to change. If it has clear, even empty, then null, "" and [] mean no change.'),
  ...ifRevision,
  ...leaseProof,
  ...field.idempotent,
});

export const claimTask = z.strictObject({
  id: field.label.optional(),
  project_id: field.label.optional(),
  label: field.label.optional(),
  assignee: field.label.optional(),
  parent_id: field.label.optional(),
  agent_id: field.label.optional(),
  resume: z.boolean().optional().describe("Take back the running claim of this agent_id, if it has one"),
  lease_seconds: z.int().min(1).max(LIMITS.leaseSeconds).optional().describe("Default 900"),
  wait_seconds: field.waitSeconds.describe("Without id: wait for a ready task"),
  ...leaseProof,
  ...field.idempotent,
});

export const releaseTask = taskId.extend({
  reason: field.nonBlankText.optional().describe("For the next agent"),
  finish: z.boolean().optional().describe("In VERIFY, with your work done: Cairn sets DONE once the gates are met"),
  wait_for: z.enum(["ci", "approval"]).optional().describe("Park the task until CI ends, or a lead decides"),
  wait_until: field.time.optional().describe("Park it until then. For ci, the longest wait (default an hour)."),
  ...ifRevision,
  ...leaseProof,
  ...field.idempotent,
});
export const deleteTask = taskId.extend(field.idempotent);
export const approveTask = taskId.extend({
  commit: field.commit.optional().describe("The commit that you reviewed. Needed when the task has one."),
  comment: field.nonBlankText.optional(),
  ...ifSeen,
  ...ifRevision,
  ...field.idempotent,
});
export const reworkTask = taskId.extend({ comment: field.nonBlankText, ...ifRevision, ...field.idempotent });
export const reopenTask = taskId.extend({ reason: field.nonBlankText, ...ifRevision, ...field.idempotent });

export const commentOnTask = taskId.extend({
  text: field.nonBlankText,
  question: z.boolean().optional().describe("Parks the task until a lead answers"),
  url: field.url.optional().describe("Of evidence kept elsewhere"),
  sha256: z
    .string()
    .trim()
    .toLowerCase()
    .regex(/^[0-9a-f]{64}$/, "must be 64 hex digits")
    .optional()
    .describe("Of that evidence"),
  ...field.idempotent,
});

const offsetPage = { limit: field.limit, offset: field.count.optional() };

export const listTasks = z.strictObject({
  status: status.optional(),
  project_id: field.label.optional(),
  assignee: field.label.optional(),
  query: field.searchText.optional().describe("Words to find in id, title or description"),
  label: field.label.optional(),
  parent_id: field.label.optional(),
  commit: field.commit.optional(),
  claimed_by: field.label.optional().describe("A token's name"),
  claim: z.enum(["running", "lapsed", "none"]).optional(),
  needs: z.enum(["approval", "answer"]).optional().describe("From a lead"),
  finished_since: field.time.optional().describe("A time or a date"),
  finished_until: field.time.optional().describe("Exclusive"),
  order: z.enum(["oldest", "newest", "claim"]).optional(),
  cursor: field.cursor,
  include_deleted: z.boolean().optional(),
  ...offsetPage,
});

export const nextActions = z.strictObject({
  project_id: field.label.optional(),
  ready: z.boolean().optional().describe("true: only unclaimed tasks that nothing blocks or parks"),
  ...offsetPage,
});

export const taskHistory = taskId.extend({
  limit: field.limit,
  cursor: z
    .string()
    .regex(/^c\d{1,15}-\d{1,15}$/, "must be the next_cursor of an earlier page")
    .optional(),
});

const check = z.object({
  source: z.string(),
  repository: z.string().nullable(),
  event: z.string(),
  workflow: z.string().nullable(),
  name: z.string(),
  run_id: z.int(),
  attempt: z.int(),
  status: z.enum(CHECK_STATUSES),
  conclusion: z.string(),
  trigger: z.string().nullable(),
  ref: z.string().nullable(),
  url: z.string().nullable(),
  log_index: z.int(),
});

const ciVerdict = z.object({
  status: z.enum(["pending", "success", "failure"]),
  checks: z.array(check),
  missing_checks: z.array(z.string()),
  checks_omitted: z.int().optional().describe("Over MCP: how many checks were left out"),
});

const waiting = z.object({ for: z.enum(WAITS), since: z.string(), until: z.string().optional() }).nullable();

export const comment = z.object({
  task_id: z.string(),
  log_index: z.int(),
  actor: z.string(),
  at: z.string(),
  kind: z.string(),
  text: z.string().nullable(),
  question: z.literal(true).optional(),
  url: z.string().optional(),
  sha256: z.string().optional(),
});

export const task = z.object({
  id: z.string(),
  title: z.string(),
  description: z.string().nullable(),
  ...ofEachField("value"),
  created_at: z.string(),
  updated_at: z.string(),
  started_at: z.string().nullable().describe("Its first claim"),
  finished_at: z.string().nullable().describe("When it became DONE or CANCELLED"),
  deleted_at: z.string().nullable(),
  claim: z.object({ actor: z.string(), agent_id: z.string(), expires_at: z.string(), lapsed: z.boolean() }).nullable(),
  ci: ciVerdict.nullable(),
  pull_requests: z.array(pullRequest).describe("Each that ever had its commit as the head"),
  commit_shared_with: z.array(z.string()).optional().describe("The first of the other tasks that name its commit"),
  approvals: z.array(z.object({ actor: z.string(), commit: z.string().nullable(), at: z.string() })),
  waiting,
  question: z.object({ actor: z.string(), since: z.string() }).optional().describe("Present while a question is open"),
  revision: z.int(),
  subtasks: z.object({ open: z.int(), total: z.int() }),
  attempts: z.int().describe("Its claims since it was made, or a lead last answered, sent it back or reopened it"),
  unreviewed_change: z
    .object({ actor: z.string(), at: z.string(), action: z.enum(LIBERTIES) })
    .optional()
    .describe("Present after an agent cancelled or rewrote another's task, until a lead has looked"),
  usage: usage.optional().describe("The sums over its transcripts, if they reported any"),
  ...field.warned,
});

export const taskPage = z.object({
  tasks: z.array(task),
  total_count: z.int(),
  next_offset: z.int().nullable(),
  ...field.continued,
});

export const historyPage = z.object({
  entries: z.array(z.looseObject({ log_index: z.int(), kind: z.string(), at: z.string(), actor: z.string() })),
  ...field.continued,
});

export type Task = z.infer<typeof task>;
export type TaskPage = z.infer<typeof taskPage>;
export type Check = z.infer<typeof check>;
export type CiVerdict = z.infer<typeof ciVerdict>;
export type CreateTask = z.infer<typeof createTask> & { id: string };
export type UpdateTask = z.infer<typeof updateTask>;
export type ClaimTask = z.infer<typeof claimTask>;
export type LeaseProof = Pick<ClaimTask, "claim_id" | "force">;
export type ReleaseTask = z.infer<typeof releaseTask>;
export type ListTasks = z.infer<typeof listTasks>;
export type CommentOnTask = z.infer<typeof commentOnTask>;
export type TaskComment = z.infer<typeof comment>;
