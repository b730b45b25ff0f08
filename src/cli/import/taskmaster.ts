// Reads Task Master's tasks.json.
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import { CliError, EXIT } from "../common/output.ts";
import {
  asList,
  asObjects,
  asText,
  type Item,
  isTooDeep,
  locate,
  MAX_NESTING,
  type Notes,
  otherFields,
  pick,
  readText,
} from "./item.ts";
import { holdsNamed } from "./states.ts";

const MAIN_TAG = "master";
const SECTIONS = {
  description: "",
  details: "Details",
  acceptanceCriteria: "Acceptance criteria",
  testStrategy: "Test strategy",
};
const KNOWN = [
  ...Object.keys(SECTIONS),
  ...["id", "title", "status", "priority", "assignee", "type", "tags", "createdAt", "updatedAt"],
  ...["dependencies", "subtasks", "parentId", "parentTaskId"],
];

const idsOf = (tasks: unknown): Set<string> => new Set(asObjects(tasks).map(({ id }) => asText(id)));

/** Ids repeat across tags, so only one tag keeps them bare. */
interface Tag {
  name: string;
  keepsIds: boolean;
  /** Those of its top-level tasks. */
  ids: Set<string>;
}

function readTasks(tasks: unknown, tag: Tag, notes: Notes, parent?: { item: Item; id: string }): Item[] {
  const nameOf = (id: string): string => (tag.name === MAIN_TAG ? id : `${tag.name}/${id}`);
  // Under a parent, a bare value is a sibling, and a dotted one a full id.
  const inFull = (id: string): string => (parent && !id.includes(".") ? `${parent.id}.${id}` : id);
  const siblings = idsOf(tasks);
  /** A bare value that fits no other sibling may name a top-level task. */
  const dependencyOf = (task: JsonObject, id: string): string =>
    tag.ids.has(id) && (!siblings.has(id) || id === asText(task.id)) ? id : inFull(id);
  return [tasks ?? []].flat().flatMap((task, position) => {
    const place = `entry ${position + 1} of ${parent?.item.name ?? tag.name}`;
    if (!isObject(task)) {
      notes.skipped(place, "It is not a JSON object.");
      return [];
    }
    const id = inFull(asText(task.id) || `unnumbered-${position + 1}`);
    if (!asText(task.id)) notes.changed(nameOf(id), `It is ${place}, which has no id.`);
    const item: Item = {
      name: nameOf(id),
      wantedId: tag.keepsIds ? id : `${tag.name}-${id}`,
      title: asText(task.title),
      status: asText(task.status),
      priority: asText(task.priority) || (parent?.item.priority ?? ""),
      assignees: asList(task.assignee),
      labels: [...asList(task.type), ...(tag.name === MAIN_TAG ? [] : [tag.name]), ...asList(task.tags)],
      sections: [...pick(task, SECTIONS), otherFields(task, KNOWN)],
      created: asText(task.createdAt),
      facts: pick(task, { updatedAt: "Updated" }),
      nestedIn: parent?.item,
      parents: parent ? [parent.item.name] : [],
      blockers: asList(task.dependencies).map((written) => nameOf(dependencyOf(task, written))),
      holds: holdsNamed(asText(task.status)),
      comments: [],
    };
    return [item, ...readTasks(task.subtasks, tag, notes, { item, id })];
  });
}

function holdsMoreThanDates(value: unknown): boolean {
  return asText(isObject(value) ? Object.values({ ...value, created: "", updated: "" }) : value).trim() !== "";
}

function parseFile(text: string, path: string): JsonObject {
  try {
    const file: unknown = JSON.parse(text);
    return isObject(file) ? file : {};
  } catch (error) {
    throw new CliError(EXIT.usage, `${path} is not valid JSON: ${(error as Error).message}`);
  }
}

export async function readTaskMaster(path: string, notes: Notes): Promise<Item[]> {
  const found = await locate(path, [".taskmaster/tasks/tasks.json", "tasks/tasks.json", "tasks.json"]);
  const file = parseFile(await readText(found), found);
  if (isTooDeep(file)) throw new CliError(EXIT.usage, `${found} is nested more than ${MAX_NESTING} deep.`);
  const tags = Object.entries(Array.isArray(file.tasks) ? { [MAIN_TAG]: file } : file).flatMap(([name, tag]) => {
    if (isObject(tag) && Array.isArray(tag.tasks)) return [{ name, tag }];
    notes.skipped(`tag ${name}`, 'It has no list of "tasks".');
    return [];
  });
  if (tags.length === 0) throw new CliError(EXIT.usage, `${found} has no list of "tasks", at the top or under a tag.`);
  return tags.flatMap(({ name, tag: { tasks, ...rest } }) => {
    for (const [field, value] of Object.entries(rest))
      if (holdsMoreThanDates(value)) notes.skipped(`${field} of tag ${name}`, "It is not a task.");
    return readTasks(tasks, { name, keepsIds: name === MAIN_TAG || tags.length === 1, ids: idsOf(tasks) }, notes);
  });
}
