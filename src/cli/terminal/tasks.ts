// `cairn tasks` and `cairn show`.

import { counted } from "../../core/model/counted.ts";
import type { Task } from "../../schema/tasks.ts";
import type { ServerOptions } from "../common/api.ts";
import { read, readList, taskPath } from "../common/client.ts";
import type { HistoryEntry } from "../common/history.ts";
import { type JsonOption, printResult } from "../common/output.ts";
import { describeTask, historyItems, table } from "./layout.ts";

export interface TasksOptions extends ServerOptions, JsonOption {
  project?: string;
  status?: string;
  assignee?: string;
  label?: string;
  parent?: string;
  needs?: string;
  limit: number;
}

function rowOf({ id, status, priority, project_id, assignee, claim, waiting, title }: Task): string[] {
  const held = claim && !claim.lapsed ? `held by ${claim.actor}` : waiting && `waits for ${waiting.for}`;
  return [id, status, priority, project_id, assignee, held, title].map((cell) => cell ?? "");
}

export async function listTasks(words: string[], options: TasksOptions): Promise<void> {
  const { project: project_id, parent: parent_id, status, assignee, label, needs, limit } = options;
  const filter = { project_id, parent_id, status, assignee, label, needs, query: words.join(" ") || undefined };
  const { items: tasks, more } = await readList<Task>(options, "/tasks", "tasks", filter, limit);
  const rows = table(["ID", "STATUS", "PRIORITY", "PROJECT", "ASSIGNEE", "NOW", "TITLE"], tasks.map(rowOf));
  printResult(options, { tasks, more }, [
    ...(tasks.length > 0 ? rows : ["No task matches."]),
    ...(more ? [`There are more than ${counted(limit, "task")}. Raise --limit, or add a filter.`] : []),
  ]);
}

export async function showTask(id: string, options: ServerOptions & JsonOption): Promise<void> {
  const task = await read<Task>(options, taskPath(id));
  const { items: history } = await readList<HistoryEntry>(options, `${taskPath(id)}/history`, "entries");
  const story = historyItems(history).flatMap(({ lines }) => lines);
  printResult(options, { ...task, history }, [...describeTask(task), "", ...story]);
}
