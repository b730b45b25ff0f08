import type { Command } from "commander";
import * as field from "../../schema/fields.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { serverCommand, shaped, wholeNumber } from "../common/options.ts";
import { work } from "./loop.ts";

const WEEK_SECONDS = 7 * 24 * 3600;

export function addWorkCommand(program: Command): void {
  serverCommand(program, "work", "claim a task, run a command on it, and repeat")
    .argument("<command...>", "the agent's command, which gets the briefing on standard input")
    .option("--project <id>", "only tasks of this project", shaped(field.label))
    .option("--label <label>", "only tasks with this label", shaped(field.label))
    .option("--parallel <number>", "how many commands run at once", wholeNumber(64, 1), 1)
    .option("--timeout <seconds>", "the longest that one attempt may take", wholeNumber(WEEK_SECONDS, 1), 3600)
    .option("--lease <seconds>", "the length of each lease", wholeNumber(LIMITS.leaseSeconds, 5), 600)
    .option("--prompt <file>", "instructions in place of the default ones")
    .option("--until-idle", "exit once no task is ready and no command runs")
    .passThroughOptions()
    .action(work);
}
