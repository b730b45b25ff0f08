// A task's commit and pull requests, as links to the forge.

import type { JSX } from "hono/jsx/jsx-runtime";
import { commitUrl } from "../../../core/model/pulls/commit-url.ts";
import { pullLabel } from "../../../core/model/pulls/event.ts";
import type { PullRequest, Review } from "../../../schema/pulls.ts";
import type { Task } from "../../../schema/tasks.ts";
import { PULL_TONES } from "../cards.tsx";
import { taskHref } from "../links.ts";
import { Badge, Notice, type Tone, WebLink } from "../parts.tsx";

const VERDICTS: Partial<Record<Review["state"], [Tone, string]>> = {
  approved: ["good", "approved"],
  changes_requested: ["warn", "asked for changes"],
};

export function CommitLink({ task, digits }: { task: Task; digits?: number }): JSX.Element {
  return (
    <WebLink url={commitUrl(task)}>
      <code>{task.commit?.slice(0, digits)}</code>
    </WebLink>
  );
}

/** What a reviewer is about to approve. */
export function ChangeLinks({ task }: { task: Task }): JSX.Element | null {
  if (task.commit === null) return null;
  return (
    <p class="row tight">
      The change: <CommitLink task={task} digits={12} />
      {task.pull_requests.map((pull) => (
        <WebLink url={pull.url}>{pullLabel(pull)}</WebLink>
      ))}
    </p>
  );
}

export function SharedCommit({ task: { commit_shared_with: others } }: { task: Task }): JSX.Element | null {
  if (!others) return null;
  return (
    <Notice tone="warn">
      Its commit is also named by{" "}
      {others.map((id, position) => [position > 0 && ", ", <a href={taskHref(id)}>{id}</a>])}. CI and a merge count for
      every task that names a commit, so check that it holds this task's work.
    </Notice>
  );
}

function Verdict({ state, reviewer, member, url }: Review): JSX.Element | null {
  const [tone, words] = VERDICTS[state] ?? [];
  if (!words) return null;
  return (
    <div class="small">
      <WebLink url={url}>
        <bdi>{reviewer ?? "A reviewer"}</bdi>
      </WebLink>{" "}
      <Badge tone={member ? tone : "plain"}>{words}</Badge> {!member && <span class="muted">not a member</span>}
    </div>
  );
}

function Pull({ pull, commit }: { pull: PullRequest; commit: string | null }): JSX.Element {
  return (
    <li>
      <Badge tone={PULL_TONES[pull.state]}>{pull.state}</Badge> <WebLink url={pull.url}>{pullLabel(pull)}</WebLink> into{" "}
      <bdi>{pull.base}</bdi>{" "}
      {pull.head !== commit && <Badge tone="warn">at another commit, {pull.head.slice(0, 7)}</Badge>}
      {pull.reviews.map((review) => (
        <Verdict {...review} />
      ))}
    </li>
  );
}

export function PullRequests({ task: { pull_requests, commit } }: { task: Task }): JSX.Element | null {
  if (pull_requests.length === 0) return null;
  return (
    <section class="panel">
      <h2>Pull requests</h2>
      <ul class="findings">
        {pull_requests.map((pull) => (
          <Pull pull={pull} commit={commit} />
        ))}
      </ul>
    </section>
  );
}
