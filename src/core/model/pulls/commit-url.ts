import type { Task } from "../../../schema/tasks.ts";

/** The commit's page at its forge, from the address of a pull request or a CI run there. */
export function commitUrl({
  commit,
  pull_requests,
  ci,
}: Pick<Task, "commit" | "pull_requests" | "ci">): string | undefined {
  // A status or another app's check links to the service that sent it.
  const runs = ci?.checks.filter(({ event }) => event === "workflow_run" || event === "pipeline") ?? [];
  for (const { source, repository, url } of [...pull_requests, ...runs]) {
    const [root, rest] = url?.split(`/${repository}/`) ?? [];
    if (rest) return `${root}/${repository}/${source === "gitlab" ? "-/" : ""}commit/${commit}`;
  }
  return undefined;
}
