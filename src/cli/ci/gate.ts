import type { JudgedTask } from "../../schema/project-gates.ts";
import type { ServerOptions } from "../common/api.ts";
import { projectPath, readList } from "../common/client.ts";
import { EXIT, type JsonOption, printResult } from "../common/output.ts";

export interface GateOptions extends ServerOptions, JsonOption {
  project: string;
  commit: string;
}

function describeTask({ id, status, title, unmet }: JudgedTask): string[] {
  return [`${id}  ${status}  ${title}`, ...unmet.map(({ field, cause, remedy }) => `  ${field}: ${cause} ${remedy}`)];
}

function causeOfFailure(tasks: JudgedTask[], project: string): string | undefined {
  if (tasks.length === 0) return `no task of project ${project} names it. Set it as a task's commit with task_update`;
  if (tasks.every(({ status }) => status === "CANCELLED")) return "only cancelled tasks name it";
  return tasks.some(({ unmet }) => unmet.length > 0) ? "a task that names it has a gate to meet" : undefined;
}

export async function checkGate(options: GateOptions): Promise<void> {
  const { project, commit } = options;
  const path = `${projectPath(project)}/commits/${commit}`;
  const { items: tasks } = await readList<JudgedTask>(options, path, "tasks");
  const cause = causeOfFailure(tasks, project);
  if (cause) process.exitCode = EXIT.broken;
  printResult(options, { passed: !cause, cause, project_id: project, commit, tasks }, [
    `Commit ${commit.slice(0, 12)} ${cause ? `does not pass: ${cause}` : `passes the gates of project ${project}`}.`,
    ...tasks.flatMap(describeTask),
  ]);
}
