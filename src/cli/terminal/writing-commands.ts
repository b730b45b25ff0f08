// Declares the commands that make, change and work on tasks, for a person or an agent that has only a shell.

import type { Command } from "commander";
import * as field from "../../schema/fields.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { serverCommand, shaped, wholeNumber } from "../common/options.ts";
import { createTask, editTask } from "./editing.ts";
import { sendBack } from "./review.ts";
import { claimTask, recordThought, releaseTask } from "./working.ts";

const OWN_TASK = "the task (default: CAIRN_TASK)";

const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

function withFields(command: Command): Command {
  return command
    .option("--description <text>", "- reads standard input")
    .option("--status <state>", "INIT, GATHER, ANALYZE, PLAN, APPLY, VERIFY, DONE or CANCELLED")
    .option("--project <id>", "its project")
    .option("--parent <id>", "the task that it is a subtask of")
    .option("--priority <name>", "critical, high, medium or low")
    .option("--assignee <name>", "whom it is for")
    .option("--gate <name>", "its gates; repeat it for each", repeated);
}

function withLease(command: Command): Command {
  return command
    .option("--claim-id <id>", "your claim (default: CAIRN_CLAIM_ID, for the task in CAIRN_TASK)")
    .option("--force", "override the claim, as a lead or with the holder's token");
}

export function addWritingCommands(program: Command): void {
  withFields(serverCommand(program, "create <title...>", "make a task"))
    .option("--id <id>", "like PAY-142 (default: a UUID, or the parent's id with a suffix)")
    .option("--label <label>", "repeat it for each", repeated)
    .option("--depends-on <id>", "a task that must be DONE first; repeat it for each", repeated)
    .action(createTask);

  withLease(withFields(serverCommand(program, "edit", "change a task's fields or state").argument("[id]", OWN_TASK)))
    .option("--title <text>", "a new title")
    .option("--commit <sha>", "the full hash of its work", shaped(field.commit))
    .option("--add-label <label>", "add a label, and keep the others", repeated)
    .option("--remove-label <label>", "remove a label", repeated)
    .option("--add-dependency <id>", "add a task that must be DONE first", repeated)
    .option("--remove-dependency <id>", "remove such a task", repeated)
    .option("--clear <field>", "empty a field, like assignee or parent_id", repeated)
    .action(editTask);

  withLease(serverCommand(program, "claim", "claim a task; exits with 1 if none is ready"))
    .argument("[id]", "the task (default: the best ready one, or with --renew CAIRN_TASK)")
    .option("--project <id>", "only one of this project")
    .option("--label <label>", "only one with this label")
    .option("--lease <seconds>", "how long the claim lasts (default: 900)", wholeNumber(LIMITS.leaseSeconds, 1))
    .option("--renew", "extend the claim that you hold")
    .action(claimTask);

  serverCommand(program, "think", "record a thought on a task")
    .argument("<text...>", "what you decided and why; - reads standard input")
    .option("--task <id>", OWN_TASK)
    .option("--type <type>", "plan, analysis, decision or reflection", "decision")
    .option("--supersedes <id>", "the record that this one replaces")
    .action(recordThought);

  withLease(serverCommand(program, "release", "give up a claim").argument("[id]", OWN_TASK))
    .option("--reason <text>", "what the next holder should know")
    .option("--finish", "in VERIFY: have Cairn set DONE once the gates are met")
    .option("--wait-for <what>", "park it until ci ends, or until approval")
    .option("--wait-until <time>", "park it until this ISO time")
    .action(releaseTask);

  serverCommand(program, "send-back", "return a task from VERIFY for more work (needs a lead's token)")
    .argument("<id>", "the task", shaped(field.label))
    .argument("<comment...>", "what must change; - reads standard input")
    .action(sendBack);
}
