import type { Command } from "commander";
import { counted } from "../../core/model/counted.ts";
import type { Backup } from "../../schema/backups.ts";
import { callApi, type ServerOptions } from "../common/api.ts";
import { serverCommand } from "../common/options.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../common/output.ts";
import { saveExport } from "./export.ts";

type Options = ServerOptions & JsonOption;

const NO_BACKUP = "The bucket holds no backup yet. The cron makes one within two minutes of the first write.";

export function backupPath(log: string, from: number): string {
  return `/backups/export?log=${encodeURIComponent(log)}&from=${from}`;
}

export async function fetchBackups(options: ServerOptions): Promise<Backup[]> {
  const { backups }: { backups: Backup[] } = await (await callApi(options, "GET", "/backups")).json();
  return backups;
}

function describe({ log, folder, is_current, size, copied_at, key, fault }: Backup): string[] {
  const state = copied_at ? `${counted(size, "entry", "entries")}, copied at ${copied_at}` : "no whole copy yet";
  const keyLines = key ? [`  verifier key ${key} (as the bucket has it: compare it with your own copy)`] : [];
  return [`${log} (${is_current ? "current" : "older"} log): ${fault ?? state}`, `  in ${folder}`, ...keyLines];
}

async function listBackups(options: Options): Promise<void> {
  const backups = await fetchBackups(options);
  printResult(options, { backups }, backups.length > 0 ? backups.flatMap(describe) : [NO_BACKUP]);
}

/** The only log, or else the current one. A new deployment's own backup can hide the one to restore, so it names the others. */
function defaultLog(backups: Backup[]): string {
  if (backups.length === 0) throw new CliError(EXIT.unanswered, NO_BACKUP);
  const chosen = backups.length === 1 ? backups[0] : backups.find(({ is_current }) => is_current);
  const others = backups.flatMap((each) => (each === chosen ? [] : each.log)).join(", ");
  if (!chosen)
    throw new CliError(EXIT.usage, `The bucket has backups of several logs. Give --log with one of: ${others}.`);
  if (others) printLines([`Taking the current log, ${chosen.log}. --log can pick: ${others}.`], process.stderr);
  return chosen.log;
}

async function getBackup(options: Options & { output?: string; log?: string }): Promise<void> {
  const log = options.log ?? defaultLog(await fetchBackups(options));
  await saveExport(options, (index) => backupPath(log, index));
}

export function addBackupCommands(program: Command): void {
  const backup = program
    .command("backup")
    .description("read the copies that the server keeps in its bucket, as an admin");
  serverCommand(backup, "list", "list the backups, one for each log").action(listBackups);
  serverCommand(backup, "get", "write a backup as an export, for `cairn verify` and `cairn restore`")
    .option("-o, --output <file>", "the file to write (default: standard output)")
    .option("--log <name>", "whose backup (default: the current log's, or the only one)")
    .action(getBackup);
}
