// Checks that each part of a deployment is there and answers. It writes no history.
import { sql } from "drizzle-orm";
import type { DeploymentCheck, DeploymentReport } from "../../schema/deployment.ts";
import { historySize } from "../history/lines.ts";
import { logObject, notifierObject, searchObject, waitingRoomObject } from "../ledger/followers.ts";
import { askLog, pinSoundLog } from "../log/client.ts";
import { select } from "../platform/database.ts";
import { messageOf } from "../platform/faults.ts";
import { within } from "../platform/patience.ts";
import type { Workspace } from "../platform/workspace.ts";
import { openCheckpoint } from "../proof/checkpoint.ts";
import { parseVerifier } from "../proof/note.ts";
import { dispatcherObject } from "../tasks/writer/client.ts";
import { checkHealth } from "./health.ts";
import { MIGRATIONS } from "./migrations.ts";

const ANSWER_SECONDS = 10;
const CRON_LATE_MS = 5 * 60_000;
const MAX_UNFINISHED_RUNS = 5;

type Finding = Omit<DeploymentCheck, "name">;

interface Check {
  look(workspace: Workspace): Promise<Finding>;
  /** What to do if `look` throws or hangs. */
  remedy: string;
}

const passed = (message: string): Finding => ({ outcome: "ok", message });
const noted = (message: string): Finding => ({ outcome: "note", message });
const failed = (message: string): Finding => ({ outcome: "failed", message });

/** Without the name, a deploy could start another workspace. */
const DEPLOY = "`cairn deploy --name NAME` with this Worker's name";
const APPLY_MIGRATIONS = `To apply the migrations, run ${DEPLOY}.`;

async function checkMigrations(workspace: Workspace): Promise<Finding> {
  const rows = await select<{ name: string }>(workspace, sql`SELECT name FROM d1_migrations`);
  const applied = rows.map(({ name }) => name);
  const missing = Object.keys(MIGRATIONS).filter((name) => !applied.includes(name));
  if (missing.length > 0) return failed(`Not applied: ${missing.join(", ")}. ${APPLY_MIGRATIONS}`);
  const newer = applied.filter((name) => !Object.hasOwn(MIGRATIONS, name));
  if (newer.length > 0) return noted(`A newer release applied ${newer.join(", ")}. Deploy that release.`);
  return passed(`All ${applied.length} are applied.`);
}

async function checkTriggers(workspace: Workspace): Promise<Finding> {
  const rows = await select<{ name: string }>(workspace, sql`SELECT name FROM sqlite_master WHERE type = 'trigger'`);
  const present = new Set(rows.map(({ name }) => name));
  const expected = Object.entries(MIGRATIONS).flatMap(([file, names]) => names.map((name) => ({ file, name })));
  const missing = expected.filter(({ name }) => !present.has(name));
  if (missing.length === 0) return passed(`All ${expected.length} are there.`);
  const list = missing.map(({ file, name }) => `${name} (drizzle/${file})`).join(", ");
  return failed(
    `Missing: ${list}. Where the migration is applied, a deploy does not put it back: copy its CREATE TRIGGER line to a file, and run \`npx wrangler d1 execute DATABASE --remote --file FILE\` with the database's name. Then verify the history.`,
  );
}

function objectCheck(binding: string, stubOf: (workspace: Workspace) => { ping(): Promise<void> }): Check {
  return {
    async look(workspace) {
      await stubOf(workspace).ping();
      return passed("It answers.");
    },
    remedy: `An object can run the last release for five minutes after a deploy. If this lasts, run ${DEPLOY}, which binds ${binding} if it is missing.`,
  };
}

async function checkBucket({ files }: Workspace): Promise<Finding> {
  if (!files)
    return noted(`There is none, so transcripts and backups are off. To add it, subscribe to R2 and run ${DEPLOY}.`);
  await files.list({ limit: 1 });
  return passed("It answers.");
}

async function checkCron(workspace: Workspace): Promise<Finding> {
  const last = await askLog(workspace, (log) => log.lastUpkeep());
  const remedy = workspace.settings.isLocal()
    ? "If this lasts, restart `cairn serve`, which runs it every minute."
    : `If this lasts, run ${DEPLOY}, which sets a cron if there is none. One that was set by hand must be "* * * * *".`;
  if (!last) return failed(`It has never run. A new one takes a minute, or up to 15 on Cloudflare. ${remedy}`);
  if (Date.now() - Date.parse(last.at) > CRON_LATE_MS) return failed(`It has not run since ${last.at}. ${remedy}`);
  if (last.unfinished > MAX_UNFINISHED_RUNS)
    return failed(
      `Its last ${last.unfinished} runs did not finish every chore. Look for chore_failed and chore_slow in the Worker's logs. If the free plan's CPU limit ends the runs, move to the paid plan.`,
    );
  return passed(`It last ran at ${last.at}.`);
}

async function checkSigning(workspace: Workspace): Promise<Finding> {
  const stored = await historySize(workspace);
  const [view, { signer }] = await Promise.all([pinSoundLog(workspace), workspace.keys()]);
  const { origin, size } = await openCheckpoint(view.checkpoint, await parseVerifier(signer.verifierKey));
  if (size < stored) return failed(`It has signed ${size} of ${stored} entries. Check again once it has caught up.`);
  return passed(`${origin} has signed the whole ledger, at size ${size}.`);
}

const CHECKS: Record<string, Check> = {
  migrations: { look: checkMigrations, remedy: APPLY_MIGRATIONS },
  triggers: {
    look: checkTriggers,
    remedy: "See that the Worker's DB is bound to your database, in Cloudflare's dashboard.",
  },
  TaskChain: objectCheck("TASK_CHAIN", dispatcherObject),
  Log: objectCheck("LOG", logObject),
  SearchIndex: objectCheck("SEARCH_INDEX", searchObject),
  WaitingRoom: objectCheck("WAITING_ROOM", waitingRoomObject),
  Notifier: objectCheck("NOTIFIER", notifierObject),
  bucket: {
    look: checkBucket,
    remedy: "See that the bucket which is bound as FILES still exists, in Cloudflare's dashboard.",
  },
  cron: { look: checkCron, remedy: "The Log object keeps the cron's times, so mend that first." },
  signing: { look: checkSigning, remedy: "Mend any failure above, and see that CAIRN_SIGNING_KEY is the log's key." },
  health: {
    look: (workspace) => checkHealth(workspace).then(() => passed("The settings are sound, and no damage is known.")),
    remedy: "/health answers 503 until that is mended.",
  },
};

/** The platform's own words are passed on, since only an admin sees them. */
async function findOut(workspace: Workspace, { look, remedy }: Check): Promise<Finding> {
  try {
    const finding = await within(ANSWER_SECONDS * 1000, look(workspace));
    return finding ?? failed(`No answer came within ${ANSWER_SECONDS} seconds. ${remedy}`);
  } catch (error) {
    return failed(`${messageOf(error).replace(/\.?$/, ".")} ${remedy}`);
  }
}

export async function checkDeployment(workspace: Workspace): Promise<DeploymentReport> {
  const checks = await Promise.all(
    Object.entries(CHECKS).map(async ([name, check]) => ({ name, ...(await findOut(workspace, check)) })),
  );
  return { ok: checks.every(({ outcome }) => outcome !== "failed"), checks };
}
