// Declares the commands for a person's daily work with tasks.

import { type Command, Option } from "commander";
import * as field from "../../schema/fields.ts";
import { serverCommand, shaped, wholeNumber } from "../common/options.ts";
import { showActivity } from "./activity.ts";
import { showInsights } from "./insights.ts";
import { approveTask, commentOnTask } from "./review.ts";
import { searchHistory } from "./search.ts";
import { listTasks, showTask } from "./tasks.ts";
import { printTranscripts } from "./transcript.ts";
import { addWritingCommands } from "./writing-commands.ts";

const MOST_ROWS = 100_000;

const limitOption = (rows: number): Option =>
  new Option("--limit <number>", "how many to show").argParser(wholeNumber(MOST_ROWS, 1)).default(rows);

/** A reader such as `head` closes the pipe once it has enough, which is no fault. */
function endWithReader(): void {
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
    process.exit();
  });
}

export function addTerminalCommands(program: Command): void {
  const reading = (usage: string, description: string): Command =>
    serverCommand(program, usage, description).hook("preAction", endWithReader);
  const taskId = ["<id>", "the task", shaped(field.label)] as const;

  reading("tasks [words...]", "list tasks, oldest first; the words must be in the id, title or description")
    .option("--project <id>", "only this project's")
    .option("--status <state>", "only those in this state")
    .option("--assignee <name>", "only those assigned to this name")
    .option("--label <label>", "only those with this label")
    .option("--parent <id>", "only this task's subtasks")
    .option("--needs <what>", "only those that need a lead's approval or answer")
    .addOption(limitOption(100))
    .action(listTasks);

  reading("insights", "count the tasks that finished in a period, with their cycle time and cost")
    .option("--project <id>", "only this project's")
    .option("--since <date>", "the first day, or a time (default: seven days before --until)")
    .option("--until <date>", "the day after the last, or a time (default: tomorrow)")
    .action(showInsights);

  reading("show", "show a task and its history")
    .argument(...taskId)
    .action(showTask);

  reading("transcript", "print what agents did on a task; with --json, a page of events on each line")
    .argument(...taskId)
    .argument("[transcript]", "only the transcript with this id")
    .option("--full", "with each tool call's whole input and output")
    .action(printTranscripts);

  reading(
    "search <words...>",
    "search thoughts, titles, descriptions and comments; a commit's hash also finds its tasks",
  )
    .option("--project <id>", "only in this project")
    .option("--task <id>", "only on this task")
    .option("--type <type>", "only thoughts of this type, like decision")
    .option("--actor <name>", "only what this token wrote")
    .addOption(limitOption(20))
    .action(searchHistory);

  reading("activity", "show the latest entries of the ledger")
    .option("-f, --follow", "go on to print new entries as they are written; with --json, one on each line")
    .option("--project <id>", "only in this project")
    .option("--task <id>", "only on this task")
    .option("--actor <name>", "only what this token wrote")
    .option("--kind <kind>", "only entries of this kind, like thought or task.approved")
    .option("--since <time>", "only from this ISO time or UTC date on")
    .addOption(new Option("--until <time>", "only before this ISO time or UTC date").conflicts("follow"))
    .addOption(limitOption(20))
    .action(showActivity);

  serverCommand(program, "comment", "comment on a task; a lead's comment answers its open question")
    .argument(...taskId)
    .argument("<text...>", "the comment; - reads standard input")
    .option("--question", "ask a lead, and park the task until one answers")
    .option("--link <url>", "evidence that is kept elsewhere")
    .option("--sha256 <hash>", "the hash of that evidence")
    .action(commentOnTask);

  serverCommand(program, "approve", "show a task, and approve it exactly as shown (needs a lead's token)")
    .argument(...taskId)
    .option("--commit <sha>", "refuse unless the task names this commit", shaped(field.commit))
    .option(
      "--revision <number>",
      "refuse unless the task is at this revision",
      wholeNumber(Number.MAX_SAFE_INTEGER, 1),
    )
    .option(
      "--seen <index>",
      "refuse if a thought, a comment or another CI verdict came after this entry",
      wholeNumber(Number.MAX_SAFE_INTEGER),
    )
    .option("--comment <text>", "a comment to go with the approval")
    .option("-y, --yes", "don't ask first, as when standard input is no terminal")
    .option("--finish", "in VERIFY: also end any claim, and have Cairn set DONE once the other gates are met")
    .action(approveTask);

  addWritingCommands(program);
}
