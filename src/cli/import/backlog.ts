// Reads the backlog/ folder of Backlog.md.

import { existsSync, statSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { basename, join, sep } from "node:path";
import { isFinal } from "../../core/model/moves.ts";
import type { State } from "../../schema/vocabulary.ts";
import { CliError, EXIT } from "../common/output.ts";
import { type BacklogFile, parseBacklogFile, parseYaml } from "./backlog-file.ts";
import { asList, asText, type Item, type Notes, otherFields, pick, readText } from "./item.ts";
import { holdsNamed, stateNamed } from "./states.ts";

/** Where numbers repeat, a reference means the task in the earliest of these. */
const FOLDERS = ["tasks", "completed", "drafts", "archive/tasks"];
const FACTS = {
  reporter: "Reporter",
  updated_date: "Updated",
  milestone: "Milestone",
  references: "References",
  documentation: "Documentation",
  modified_files: "Modified files",
  completed_date: "Completed",
};
const KNOWN = [
  ...Object.keys(FACTS),
  ...["id", "title", "status", "priority", "assignee", "type", "labels", "description", "created_date"],
  ...["parent_task_id", "dependencies", "ordinal"],
];

/** Paths from `root`, with forward slashes. Hidden files, readmes and the settings hold no task. */
async function filesIn(root: string): Promise<string[]> {
  return (await readdir(root, { recursive: true }))
    .map((path) => path.replaceAll(sep, "/"))
    .filter((path) => !/(^|\/)(\.|readme\.md$)|^config\.yml$/i.test(path))
    .filter((path) => !statSync(join(root, path), { throwIfNoEntry: false })?.isDirectory())
    .sort(new Intl.Collator("en", { numeric: true }).compare);
}

const isTaskIn = (folder: string, file: string): boolean => file.startsWith(`${folder}/`) && /\.md$/i.test(file);

/** References keep an old prefix, case or padding. Only drafts are numbered apart. */
function numberOf(id: string): string {
  const digits = /\d+(\.\d+)*$/.exec(id)?.[0];
  if (digits === undefined) return id.toLowerCase();
  return `${/^draft-/i.test(id) ? "draft " : ""}${digits.split(".").map(Number).join(".")}`;
}

/** A board that has no column called Done ends with the one that means it. */
async function readDoneStatus(root: string, notes: Notes): Promise<string | undefined> {
  const path = join(root, "config.yml");
  try {
    const statuses = existsSync(path) ? asList(parseYaml(await readText(path)).statuses) : [];
    if (statuses.some((status) => stateNamed(status) === "DONE")) return undefined;
    return statuses.findLast((status) => stateNamed(status) !== "CANCELLED")?.toLowerCase();
  } catch (error) {
    notes.skipped("config.yml", (error as Error).message);
    return undefined;
  }
}

function stateIn(folder: string, status: string, doneStatus: string | undefined): State | undefined {
  const named = stateNamed(status);
  if (named && isFinal(named)) return named;
  if (folder === "completed" || (!named && status.toLowerCase() === doneStatus)) return "DONE";
  return folder === "archive/tasks" ? "CANCELLED" : named;
}

function toItem({ fields, body, comments }: BacklogFile, folder: string, file: string, doneStatus?: string): Item {
  const name = asText(fields.id) || (basename(file, ".md").split(" - ")[0] as string);
  const status = asText(fields.status);
  return {
    name,
    wantedId: name,
    title: asText(fields.title),
    status,
    state: stateIn(folder, status, doneStatus),
    priority: asText(fields.priority),
    assignees: asList(fields.assignee).map((assignee) => assignee.replace(/^@/, "")),
    labels: [...asList(fields.type), ...(folder === "drafts" ? ["draft"] : []), ...asList(fields.labels)],
    sections: [["", [asText(fields.description), body].filter(Boolean).join("\n\n")], otherFields(fields, KNOWN)],
    created: asText(fields.created_date),
    facts: pick(fields, FACTS),
    parents: asList(fields.parent_task_id),
    blockers: asList(fields.dependencies).flatMap((written) => asList(written.split(","))),
    holds: holdsNamed(status),
    comments,
  };
}

function resolveReferences(items: Item[]): Item[] {
  const names = new Map(items.toReversed().map(({ name }) => [numberOf(name), name]));
  const resolve = (written: string): string => names.get(numberOf(written)) ?? written;
  return items.map((item) => ({ ...item, parents: item.parents.map(resolve), blockers: item.blockers.map(resolve) }));
}

export async function readBacklog(path: string, notes: Notes): Promise<Item[]> {
  const root = [join(path, "backlog"), join(path, ".backlog"), path].find((candidate) =>
    FOLDERS.some((folder) => existsSync(join(candidate, folder))),
  );
  if (!root) throw new CliError(EXIT.usage, `${path} is no Backlog.md folder. Name the one that holds tasks/.`);
  const doneStatus = await readDoneStatus(root, notes);
  const files = await filesIn(root);
  const items: Item[] = [];
  for (const folder of FOLDERS) {
    for (const file of files.filter((file) => isTaskIn(folder, file))) {
      try {
        items.push(toItem(parseBacklogFile(await readText(join(root, file))), folder, file, doneStatus));
      } catch (error) {
        notes.skipped(file, (error as Error).message);
      }
    }
  }
  for (const file of files.filter((file) => !FOLDERS.some((folder) => isTaskIn(folder, file))))
    notes.skipped(file, `Only the .md files in ${FOLDERS.join(", ")} are read as tasks.`);
  return resolveReferences(items);
}
