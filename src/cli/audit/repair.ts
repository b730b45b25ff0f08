import { appendFile } from "node:fs/promises";
import type { Command } from "commander";
import { ADVICE, damageCount } from "../../core/model/advice.ts";
import { counted } from "../../core/model/counted.ts";
import type { Verification } from "../../schema/log.ts";
import type { Removal, RepairOutcome, RepairProgress } from "../../schema/repair.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, read, request } from "../common/client.ts";
import { serverCommand } from "../common/options.ts";
import { CliError, EXIT, type JsonOption, printResult, shortened, withProgress } from "../common/output.ts";
import type { Copies } from "./repair-copies.ts";
import { gatherLines, openBackups, openExport } from "./repair-copies.ts";

const MAX_SHOWN = 20;
const SHOWN_LENGTH = 120;
const CHECK_TRIGGERS = "Whoever damaged the database may have dropped its triggers too. `cairn doctor` checks them.";

interface Options extends ServerOptions, JsonOption {
  output?: string;
  stop?: boolean;
}

interface Run {
  options: Options;
  /** Where the removals are saved. */
  file: string;
  shown: Removal[];
  status: string;
}

/** The server forgets its removals when it finishes, so each is on disk before the next step. */
async function keepRemovals({ file, shown }: Run, removed: Removal[]): Promise<void> {
  if (removed.length === 0) return;
  await appendFile(file, removed.map((each) => `${JSON.stringify(each)}\n`).join(""), { mode: 0o600, flush: true });
  shown.push(...removed.slice(0, MAX_SHOWN - shown.length));
}

async function takeSteps(run: Run, copies: Copies, started: RepairProgress): Promise<RepairOutcome> {
  let progress = started;
  while (!progress.outcome) {
    const { stage, index, cursor, removed } = progress;
    run.status = `Repairing: ${stage}, at ${index.toLocaleString("en")}`;
    await keepRemovals(run, removed);
    progress = await request(run.options, "POST", "/repair", { cursor, ...(await gatherLines(copies, progress)) });
  }
  return progress.outcome;
}

function unfinished(error: Error): never {
  const { fields = {} } = error as Partial<CliError>;
  const next_step =
    codeOf(error) === "ERR_UNAUTHORIZED"
      ? "The repair is unfinished, and history as it now stands has ended your token. Run it again with CAIRN_ADMIN_TOKEN."
      : "The repair is unfinished, and writes may be paused. Run the same command again, or end the pause with `cairn repair --stop`.";
  throw new CliError(EXIT.unanswered, error.message, { ...fields, next_step });
}

/** Gives the last reply, which has the totals, with the first fault that any reply listed. */
async function verifyAll(run: Run): Promise<{ verification: Verification; firstFault?: string }> {
  run.status = "Verifying";
  let firstFault: string | undefined;
  for (let cursor: string | undefined; ; ) {
    const verification = await read<Verification>(run.options, "/verify", { cursor });
    firstFault ??= verification.problems[0]?.message;
    if (!verification.next_cursor) return { verification, firstFault };
    cursor = verification.next_cursor;
  }
}

function describeRemoval({ what, log_index, stored }: Removal): string {
  const place = log_index === null ? "" : ` at index ${log_index}`;
  return `  ${what}${place}${stored ? `: ${shortened(stored, SHOWN_LENGTH)}` : ""}`;
}

function describeWork({ file, shown }: Run, { entries, texts, rows, repeated, removed }: RepairOutcome): string[] {
  const lines = [
    `Mended ${counted(entries, "entry", "entries")}, ${counted(texts, "text")} and ${counted(rows, "row")}.`,
  ];
  if (repeated > 0)
    lines.push(`Appended ${counted(repeated, "revocation or redaction", "revocations or redactions")} again.`);
  if (removed === 0) return lines;
  return [
    ...lines,
    `Took out ${counted(removed, "thing")}, which ${file} lists whole, with any text. Repeat the writes among them that you still want.`,
    ...shown.map(describeRemoval),
    ...(removed > shown.length ? [`  and ${removed - shown.length} more`] : []),
  ];
}

/** The server takes the export for the only copy, and may advise giving up what a backup still has. */
function adviseOn({ next_step }: RepairOutcome, exportPath: string | undefined): string {
  if (next_step === undefined) return ADVICE.beyondRepair;
  if (exportPath === undefined) return next_step;
  return `First run \`cairn repair\` without a file, since this run did not read the backups. ${next_step}`;
}

async function repair(path: string | undefined, options: Options): Promise<void> {
  const file = options.output ?? `cairn-repair-${new Date().toISOString().replace(/\W|\d+Z/g, "")}.jsonl`;
  const run: Run = { options, file, shown: [], status: "Starting" };
  const warnings = new Set<string>();
  const copies = await (path === undefined ? openBackups(options, warnings) : openExport(path, warnings));
  const { outcome, verification, firstFault } = await withProgress(
    () => run.status,
    async () => {
      const started = await request<RepairProgress>(options, "POST", "/repair", {});
      return { outcome: await takeSteps(run, copies, started).catch(unfinished), ...(await verifyAll(run)) };
    },
  ).finally(() => Promise.all(copies.map((copy) => copy.close())));

  const { entries, texts, rows, removed } = outcome;
  const isDamaged = damageCount(verification) > 0 || outcome.next_step !== undefined;
  const next_step = isDamaged ? adviseOn(outcome, path) : undefined;
  const verdict = next_step
    ? [`DAMAGE REMAINS${firstFault ? `: ${firstFault}` : "."}`, next_step]
    : [
        `History is whole, under the same key: ${counted(verification.log_size, "entry", "entries")} verified.`,
        ...(verification.broken_rule_count ? [ADVICE.brokenRule] : []),
        ...(entries + texts + rows + removed > 0 ? [CHECK_TRIGGERS] : []),
      ];
  const removals_file = removed > 0 ? file : undefined;
  printResult(options, { ...outcome, removals_file, is_whole: !isDamaged, next_step, warnings: [...warnings] }, [
    ...describeWork(run, outcome),
    ...[...warnings].map((warning) => `Warning: ${warning}`),
    ...verdict,
  ]);
  if (isDamaged) process.exitCode = EXIT.broken;
}

async function stop(options: Options): Promise<void> {
  const result = await request<{ was_under_way: boolean }>(options, "DELETE", "/repair");
  printResult(options, result, [
    result.was_under_way
      ? "The repair is stopped. What it mended stays, and so does any other damage."
      : "No repair was under way.",
  ]);
}

export function addRepairCommand(program: Command): void {
  serverCommand(program, "repair", "put back what differs from what the log signed, as an admin")
    .argument("[export]", "an export to take entries and texts from (default: the backups)")
    .option("-o, --output <file>", "where to list what it takes out (default: cairn-repair-TIME.jsonl)")
    .option("--stop", "end the pause of a repair that cannot finish")
    .action((path: string | undefined, options: Options) => (options.stop ? stop(options) : repair(path, options)));
}
