import { findCommitObstacle } from "../../core/model/pulls/commit-verdict.ts";
import type { JudgedTask, JudgedTasks } from "../../schema/project-gates.ts";
import type { ServerOptions } from "../common/api.ts";
import { projectPath, read, readList } from "../common/client.ts";
import { EXIT, type JsonOption, printResult } from "../common/output.ts";

export interface GateOptions extends ServerOptions, JsonOption {
  project: string;
  commit: string;
}

function describeTask({ id, status, title, unmet }: JudgedTask): string[] {
  return [`${id}  ${status}  ${title}`, ...unmet.map(({ field, cause, remedy }) => `  ${field}: ${cause} ${remedy}`)];
}

function causeOfFailure({ tasks, merge_group }: JudgedTasks, project: string): string | undefined {
  if (merge_group?.pull_request === null)
    return "it is a merge group, and this token sees no event of its pull request. The webhook must send Pull requests, and a task must name the head";
  const obstacle = findCommitObstacle(tasks);
  const causes = {
    unnamed: `no task of project ${project} names it. Set it as a task's commit with task_update`,
    cancelled: "only cancelled tasks name it",
    unmet: "a task that names it has a gate to meet",
  };
  return obstacle && causes[obstacle.is];
}

export async function checkGate(options: GateOptions): Promise<void> {
  const { project, commit } = options;
  const path = `${projectPath(project)}/commits/${commit}`;
  const first = await read<JudgedTasks>(options, path);
  const tasks = first.next_cursor ? (await readList<JudgedTask>(options, path, "tasks")).items : first.tasks;
  const { shared_by, merge_group } = first;
  const pull = merge_group?.pull_request;
  const cause = causeOfFailure({ ...first, tasks }, project);
  if (cause) process.exitCode = EXIT.broken;
  printResult(options, { passed: !cause, cause, project_id: project, commit, tasks, shared_by, merge_group }, [
    ...(pull ? [`Merge group ${commit.slice(0, 12)} is judged by the head of pull request #${pull.number}.`] : []),
    `Commit ${(pull?.head ?? commit).slice(0, 12)} ${cause ? `does not pass: ${cause}` : `passes the gates of project ${project}`}.`,
    ...(shared_by ? [`It is shared by ${shared_by} tasks, so check whose work it holds.`] : []),
    ...tasks.flatMap(describeTask),
  ]);
}
