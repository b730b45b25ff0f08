// `cairn create` and `cairn edit`.

import type { Task } from "../../schema/tasks.ts";
import type { ServerOptions } from "../common/api.ts";
import { request, taskPath } from "../common/client.ts";
import type { JsonOption } from "../common/output.ts";
import { CliError, EXIT, printResult } from "../common/output.ts";
import type { HeldTaskOptions } from "./input.ts";
import { heldTask, textOrInput } from "./input.ts";

interface FieldOptions extends ServerOptions, JsonOption {
  description?: string;
  project?: string;
  parent?: string;
  priority?: string;
  assignee?: string;
  status?: string;
  gate?: string[];
}

export interface CreateOptions extends FieldOptions {
  id?: string;
  label?: string[];
  dependsOn?: string[];
}

export interface EditOptions extends FieldOptions, HeldTaskOptions {
  title?: string;
  commit?: string;
  addLabel?: string[];
  removeLabel?: string[];
  addDependency?: string[];
  removeDependency?: string[];
  clear?: string[];
}

async function sharedFields(options: FieldOptions): Promise<object> {
  const { project: project_id, parent: parent_id, priority, assignee, status, gate: gates } = options;
  const description = options.description === undefined ? undefined : await textOrInput([options.description]);
  return { description, project_id, parent_id, priority, assignee, status, gates };
}

export async function createTask(words: string[], options: CreateOptions): Promise<void> {
  const { id, label: labels, dependsOn: depends_on } = options;
  const body = { title: words.join(" "), id, labels, depends_on, ...(await sharedFields(options)) };
  const task = await request<Task>(options, "POST", "/tasks", { ...body, idempotency_key: crypto.randomUUID() });
  printResult(options, task, [`Created ${task.id}.`]);
}

export async function editTask(named: string | undefined, options: EditOptions): Promise<void> {
  const { id, ...lease } = heldTask(named, options);
  const patch = {
    ...(await sharedFields(options)),
    title: options.title,
    commit: options.commit,
    add_labels: options.addLabel,
    remove_labels: options.removeLabel,
    add_depends_on: options.addDependency,
    remove_depends_on: options.removeDependency,
    clear: options.clear,
  };
  if (Object.values(patch).every((value) => value === undefined))
    throw new CliError(EXIT.usage, "Nothing to change. `cairn edit --help` lists the fields.");
  const task = await request<Task>(options, "PATCH", taskPath(id), {
    ...patch,
    ...lease,
    idempotency_key: crypto.randomUUID(),
  });
  printResult(options, task, [`${id} is at ${task.status}, revision ${task.revision}.`]);
}
