// What `cairn why` says of one task, as JSON and as text.

import { counted } from "../../core/model/counted.ts";
import { pullLabel } from "../../core/model/pulls/event.ts";
import { describeInspection, verdictOf } from "../audit/inspection.ts";
import { withStanding } from "../audit/standing.ts";
import type { Contributor, TaskSummary } from "../audit/task-summary.ts";
import { describeWitnesses, type TrustOptions } from "../audit/trust.ts";
import { shortTime } from "../common/history.ts";
import { describePull, describeSharing, shortHash } from "../common/pulls.ts";
import { factLines, quoted } from "../terminal/layout.ts";
import type { Link } from "./links.ts";

export interface Answer extends TaskSummary, Omit<Link, "task"> {
  valid: boolean | null;
  commit_shared_with: string[];
  warnings: string[];
}

export function answerFor({ task, ...link }: Link, others: string[]): Answer {
  const { commit, shared_commit, pull_requests, made_commits, proof } = task;
  const { original } = link;
  const warnings = [
    (shared_commit || others.length > 0) && describeSharing(others),
    ...pull_requests.map(
      (pull) =>
        pull.state === "merged" &&
        pull.head !== commit &&
        `${pullLabel(pull)} was merged at another head than the task's commit, so it may hold other work.`,
    ),
    original !== undefined &&
      made_commits.length > 0 &&
      !made_commits.includes(original) &&
      `The task's transcripts list ${counted(made_commits.length, "commit")}, and ${shortHash(original)} is not among them. Somebody else may have made it.`,
  ].filter((warning) => warning !== false);
  return { ...task, ...link, valid: verdictOf(proof).valid, commit_shared_with: others, warnings };
}

function describeContributor({ agent_ids, programs, models, ...who }: Contributor): string {
  const listed = (word: string, names: string[]): string =>
    names.length > 0 ? `, ${word} ${names.join(" and ")}` : "";
  return `${withStanding(who)}${listed("as", agent_ids)}${listed("in", programs)}${listed("with", models)}`;
}

export function describeAnswer(answer: Answer, options: TrustOptions): string[] {
  const { id, title, status, deleted, commit, ci, approvals, decisions, proof } = answer;
  const approved = approvals.map(
    ({ actor, issuer, at, commit, log_index }) =>
      `${actor}${issuer ? ` (vouched for by ${issuer})` : ""}${commit ? `, of ${shortHash(commit)}` : ""}, ${shortTime(at)} (#${log_index})`,
  );
  return [
    `${id}  ${title}`,
    ...factLines({
      Proof: [
        `${verdictOf(proof).headline}. The log ${proof.origin} had ${counted(proof.size, "entry", "entries")}.`,
        ...describeWitnesses(options, proof.witnessed),
        ...describeInspection(proof),
      ],
      Link: answer.how,
      Warning: answer.warnings,
      Status: deleted ? "deleted" : status,
      Project: answer.project_id,
      "Work by": answer.contributors.map(describeContributor),
      Commit: commit,
      CI: ci ? [ci.status, ...ci.checks.map(({ name, status }) => `  ${name}: ${status}`)] : "no result in the proof",
      Approvals: approved.length > 0 ? approved : "none in Cairn",
      Pull: answer.pull_requests.flatMap((pull) => describePull(pull, commit)),
    }),
    ...decisions.flatMap(({ log_index, at, actor, content }) => [
      `#${log_index}  ${shortTime(at)}  ${actor} decided`,
      ...quoted(content),
    ]),
    ...(decisions.length > 0 ? [] : [`No decision stands. \`cairn show ${id}\` has any other thoughts.`]),
  ];
}
