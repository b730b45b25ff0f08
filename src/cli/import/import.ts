// `cairn import`: read the source, fit it to Cairn, see what is there already, and write the rest.
import { counted } from "../../core/model/counted.ts";
import { isFinal } from "../../core/model/moves.ts";
import type { StartingGates } from "../../schema/project-gates.ts";
import type { ServerOptions } from "../common/api.ts";
import { projectPath, read } from "../common/client.ts";
import { CliError, EXIT, type JsonOption, printResult, withProgress } from "../common/output.ts";
import { readBacklog } from "./backlog.ts";
import { readBeads } from "./beads.ts";
import { draftTask } from "./draft.ts";
import { type Item, Notes } from "./item.ts";
import { linkTasks } from "./links.ts";
import { placeDrafts } from "./placement.ts";
import { planWork, type Work } from "./plan.ts";
import { stateNamed } from "./states.ts";
import { readTaskMaster } from "./taskmaster.ts";
import { type Run, writePlan } from "./write.ts";

/** A `source` stands in the mark of each imported task, so it must never change. */
export const FORMATS = {
  beads: { source: "beads", readItems: readBeads },
  taskmaster: { source: "Task Master", readItems: readTaskMaster },
  backlog: { source: "Backlog.md", readItems: readBacklog },
};

export interface ImportOptions extends ServerOptions, JsonOption {
  project: string;
  dryRun?: boolean;
  openOnly?: boolean;
}

function leaveOutClosed(items: Item[], notes: Notes): Item[] {
  return items.filter(({ name, state, status }) => {
    const isOpen = !isFinal(state ?? stateNamed(status) ?? "INIT");
    if (!isOpen) notes.skipped(name, "It is closed, and --open-only was given.");
    return isOpen;
  });
}

function asUnfinished(error: Error): never {
  if (!(error instanceof CliError) || Reflect.get(error.fields, "code") === "ERR_FORBIDDEN") throw error;
  const message = `${error.message} The import is unfinished: run the same command again to go on.`;
  throw new CliError(error.exitCode, message, error.fields);
}

function printSummary(options: ImportOptions, plan: Work[], { all: notes }: Notes): void {
  const { project, dryRun = false } = options;
  const created = plan.filter(({ createAt }) => createAt).length;
  const closed = plan.filter(({ close }) => close).length;
  const comments = plan.reduce((sum, work) => sum + work.comments.length, 0);
  const existing = plan.length - created;
  const tasks = plan.map(({ task: { id, item, fields } }) => ({ id, item: item.name, title: fields.title }));
  const listed = (action: string, heading: string): string[] => {
    const lines = notes.filter((note) => note.action === action).map(({ item, reason }) => `  ${item}: ${reason}`);
    return lines.length > 0 ? [`${heading} (${lines.length}):`, ...lines] : [];
  };
  printResult(options, { project_id: project, dry_run: dryRun, created, closed, comments, existing, tasks, notes }, [
    `${dryRun ? "Would import" : "Imported"} ${counted(created, "task")} and ${counted(comments, "comment")} into ${project}, and ${dryRun ? "close" : "closed"} ${counted(closed, "task")}.`,
    ...(existing > 0 ? [`An earlier run imported ${counted(existing, "item")}.`] : []),
    ...(dryRun ? ["This was a dry run, so nothing was written."] : []),
    ...(notes.length === 0 ? ["Nothing was skipped or changed."] : []),
    ...listed("skipped", "Skipped"),
    ...listed("changed", "Changed"),
  ]);
}

export async function importBacklog(format: keyof typeof FORMATS, path: string, options: ImportOptions): Promise<void> {
  const { source, readItems } = FORMATS[format];
  const { project } = options;
  const notes = new Notes();
  const items = await readItems(path, notes);
  const [first] = notes.all;
  if (items.length === 0) {
    const cause = first ? ` The first that was skipped is ${first.item}: ${first.reason}` : "";
    throw new CliError(EXIT.usage, `${path} holds no ${source} item to import.${cause}`, { notes: notes.all });
  }
  const drafts = (options.openOnly ? leaveOutClosed(items, notes) : items).map((item) =>
    draftTask(item, source, notes),
  );

  let status = `Looking up ${counted(drafts.length, "id")}`;
  const report = (latest: string): void => {
    status = latest;
  };
  const run: Run = { server: options, project, notes, report };
  const planAndWrite = async (): Promise<Work[]> => {
    const { gates } = await read<StartingGates>(options, `${projectPath(project)}/gates`);
    const plan = planWork(linkTasks(await placeDrafts(options, project, drafts), notes), gates, notes);
    if (!options.dryRun) await writePlan(run, plan).catch(asUnfinished);
    return plan;
  };
  printSummary(options, await withProgress(() => status, planAndWrite), notes);
}
