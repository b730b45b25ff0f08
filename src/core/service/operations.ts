import * as z from "zod";
import { backupStatus } from "../../schema/backups.ts";
import { deploymentReport } from "../../schema/deployment.ts";
import { noticeStatus, statusBacklog } from "../../schema/notices.ts";
import { witnessStatus } from "../../schema/witnesses.ts";
import { readBackupStatus } from "../backup/status.ts";
import { witnessStatuses } from "../log/client.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { checkDeployment } from "./deployment.ts";
import { readFill } from "./fill.ts";
import { checkHealth } from "./health.ts";
import { readNoticeStatus, readStatusBacklog } from "./notices/client.ts";
import { VERSION } from "./version.ts";

export const serverPing = defineOperation({
  name: "server_ping",
  title: "Ping",
  description: "Returns the server's version, and the actor and role of your token.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/ping" },
  input: z.strictObject({}),
  output: z.object({
    version: z.string(),
    time: z.string(),
    actor: z.string(),
    role: z.string(),
    projects: z.array(z.string()).optional(),
  }),
  handler: async ({ principal: { actor, role, projects } }) => ({
    version: VERSION,
    time: new Date().toISOString(),
    actor,
    role,
    projects,
  }),
});

export const deploymentCheck = defineOperation({
  name: "deployment_check",
  title: "Check the deployment",
  description:
    "Checks the migrations, the triggers, each class of object, the bucket, the cron, the log's signing and health. A failed check says what to do.",
  role: "admin",
  isUnscoped: true,
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/deployment" },
  input: z.strictObject({}),
  output: deploymentReport,
  handler: ({ workspace }) => checkDeployment(workspace),
});

export const serverHealth = defineOperation({
  name: "server_health",
  title: "Check health",
  description: "Queries the database and the signed log. log.lag is how many entries were waiting to be signed.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/status" },
  input: z.strictObject({}),
  output: z.object({
    version: z.string(),
    status: z.literal("ok"),
    log: z.object({ origin: z.string(), size: z.int(), lag: z.int() }),
    verification: z.object({ last_pass_ended_at: z.string().nullable(), next_index: z.int() }),
    database: z.object({ bytes: z.int().optional(), limit_bytes: z.int(), percent_full: z.int().optional() }),
    witnesses: z.array(witnessStatus),
    transcripts: z.boolean().describe("Whether there is a bucket to store them in"),
    backup: backupStatus.optional(),
    notices: noticeStatus.optional(),
    github_statuses: statusBacklog.optional(),
  }),
  async handler({ workspace, principal }) {
    const log = await checkHealth(workspace);
    const { origin, size, lag, audit } = log;
    const verification = { last_pass_ended_at: audit.passEndedAt ?? null, next_index: audit.next?.index ?? 0 };
    const [witnesses, database] = await Promise.all([witnessStatuses(workspace), readFill(workspace)]);
    const health = {
      version: VERSION,
      status: "ok" as const,
      log: { origin, size, lag },
      verification,
      witnesses,
      transcripts: workspace.files !== undefined,
    };
    // The size of the database and the backlogs tell of other projects.
    if (principal.projects) return { ...health, database: { limit_bytes: database.limit_bytes } };
    const [notices, github_statuses] = await Promise.all([readNoticeStatus(workspace), readStatusBacklog(workspace)]);
    return { ...health, database, backup: await readBackupStatus(workspace, log), notices, github_statuses };
  },
});
