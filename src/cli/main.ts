#!/usr/bin/env node
import { Argument, Command, CommanderError, Option } from "commander";
import { version } from "../../package.json";
import * as field from "../schema/fields.ts";
import { listGrants, revokeGrant } from "./admin/grants.ts";
import { keygen } from "./admin/keygen.ts";
import { addTokenCommands } from "./admin/token-commands.ts";
import { addAgentCommands } from "./agent/commands.ts";
import { addBackupCommands } from "./audit/backup.ts";
import { exportHistory } from "./audit/export.ts";
import { addRepairCommand } from "./audit/repair.ts";
import { restore } from "./audit/restore.ts";
import { watch } from "./audit/watch.ts";
import { checkGate } from "./ci/gate.ts";
import { reportCi } from "./ci/report.ts";
import { DEFAULT_PORT } from "./common/api.ts";
import { DEFAULT_DATA } from "./common/data-folder.ts";
import { reportFailure } from "./common/failure.ts";
import { command, serverCommand, shaped, urlOption, wholeNumber } from "./common/options.ts";
import { EXIT } from "./common/output.ts";
import { addDeployCommand } from "./deploy/command.ts";
import { FORMATS, importBacklog } from "./import/import.ts";
import { report } from "./report/report.ts";
import { verifyFileOrReport } from "./report/verify-report.ts";
import { listenAddress } from "./server/runtime.ts";
import { serve } from "./server/serve.ts";
import { addTerminalCommands } from "./terminal/commands.ts";
import { why } from "./why/why.ts";
import { addWorkCommand } from "./work/commands.ts";

const keyOption = (): Option =>
  new Option("--key <vkey>", "the log's verifier key, from a source that you trust").env("CAIRN_VERIFIER_KEY");
const policyOption = (): Option =>
  new Option("--policy <file>", "a tlog-policy, which gives the log's key and the witnesses that must have cosigned");

const program = new Command("cairn")
  .description("A shared task list and tamper-evident decision trail for AI agents.")
  .version(version)
  .enablePositionalOptions()
  .exitOverride()
  .showHelpAfterError("Add --help for the usage.")
  .addHelpText(
    "after",
    "\nExit codes: 0 all is well, 1 the evidence is broken or a gate is unmet, 2 bad usage, 3 the server refused or did not answer.",
  );

command(program, "serve", "run Cairn on this machine, with no Cloudflare account")
  .option(
    "--host <address>",
    "the IP address to listen on, like 0.0.0.0 in a container (default: 127.0.0.1)",
    listenAddress,
  )
  .option("--port <number>", "the port, or 0 for any free one", wholeNumber(65_535), DEFAULT_PORT)
  .option("--data <dir>", "the folder for data and generated secrets", DEFAULT_DATA)
  .action(serve);

addDeployCommand(program);
addAgentCommands(program);
addWorkCommand(program);
addTerminalCommands(program);

serverCommand(
  program,
  "why",
  "tell which task is behind a line of code, from a proof that is checked; exits with 1 if none is",
)
  .argument("<where>", "FILE:LINE, or a commit")
  .addOption(keyOption())
  .addOption(policyOption())
  .action(why);

serverCommand(program, "import", "bring in a backlog from another tool; safe to run again")
  .addArgument(new Argument("<format>", "the tool that wrote it").choices(Object.keys(FORMATS)))
  .argument("<path>", "its file or folder, or the repository that holds it")
  .requiredOption("--project <id>", "the project to put the tasks in", shaped(field.label))
  .option("--dry-run", "say what would be imported, and write nothing")
  .option("--open-only", "leave out closed items")
  .action(importBacklog);

addTokenCommands(program);

const grant = program.command("grant").description("manage browser sign-ins and OAuth clients");
serverCommand(grant, "list", "list your own, or everyone's with an admin token").action(listGrants);
serverCommand(grant, "revoke <id>", "end one, and leave its token working").action(revokeGrant);

command(program, "keygen [name]", "print a new CAIRN_SIGNING_KEY; its name must be unique to one log").action(keygen);

serverCommand(program, "export", "download the whole history")
  .option("-o, --output <file>", "the file to write (default: standard output)")
  .option("--witnessed", "end on a checkpoint that the server's witnesses have cosigned")
  .option("--task <id>", "only the proof of one task, which holds no text of others")
  .option("--no-transcripts", "leave out the events of transcripts, and keep their hashes and totals")
  .action(exportHistory);

addBackupCommands(program);
addRepairCommand(program);

serverCommand(program, "restore <file>", "verify an export, and load it into an empty deployment that has a new key")
  .addOption(keyOption())
  .option("--no-transcripts", "leave out the events of transcripts, as a deployment without a bucket must")
  .action(restore);

serverCommand(program, "report", "write a folder for an auditor, about the tasks that a project finished in a period")
  .argument("[export]", "an export to read in place of a server, which makes the report complete")
  .requiredOption("--project <id>", "the project", shaped(field.label))
  .requiredOption("--since <date>", "the period's first day, in UTC", shaped(field.time))
  .requiredOption("--until <date>", "the day after its last", shaped(field.time))
  .requiredOption("-o, --output <folder>", "a new or empty folder")
  .addOption(keyOption())
  .addOption(policyOption())
  .action(report);

command(
  program,
  "verify <file>",
  "check an export, a saved proof or a report's folder, offline; - reads standard input",
)
  .addOption(keyOption())
  .addOption(policyOption())
  .option("--since <file>", "an earlier checkpoint, which the history must extend")
  .option("--since-key <vkey>", "the key of that checkpoint, if the log has restarted since")
  .action(verifyFileOrReport);

serverCommand(program, "watch", "check once that the log only grew since the last run, for cron or CI")
  .addOption(keyOption())
  .addOption(policyOption())
  .option("--state <file>", "where the last checkpoint is kept", "cairn.checkpoint")
  .action(watch);

const ci = program.command("ci").description("talk to Cairn from a CI job");
serverCommand(ci, "gate", "fail unless the tasks that name a commit meet their gates, other than ci and merged")
  .requiredOption("--project <id>", "the project", shaped(field.label))
  .requiredOption(
    "--commit <sha>",
    "the full hash of a pull request's head, or of a merge group's",
    shaped(field.commit),
  )
  .action(checkGate);
command(ci, "report", "sign a result with CAIRN_WEBHOOK_SECRET and send it")
  .addOption(urlOption())
  .requiredOption("--commit <sha>", "the full commit hash")
  .requiredOption("--name <name>", "the check's name")
  .requiredOption("--status <status>", "pending, success or failure")
  .option(
    "--attempt <number>",
    "must be higher for a rerun to supersede a result",
    wholeNumber(Number.MAX_SAFE_INTEGER),
    1,
  )
  .option("--link <url>", "the page of the run")
  .action(reportCi);

/** Carries out what process.argv asks. The tests call it again, to spare a process for each run. */
export async function run(): Promise<void> {
  try {
    await program.parseAsync();
  } catch (thrown) {
    if (thrown instanceof CommanderError) process.exitCode = thrown.exitCode === 0 ? 0 : EXIT.usage;
    else reportFailure(thrown, { json: process.argv.includes("--json") });
  }
}

await run();
