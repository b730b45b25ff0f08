// Checks a task's proof, and sums it up: who did the work, why, and what vouches for it. Nothing else is read.

import { judgeResults } from "../../core/model/ci/verdict.ts";
import { countingApprovals } from "../../core/model/gates.ts";
import { groupBy } from "../../core/model/group-by.ts";
import { type Inspected, Inspection } from "../../core/model/inspection.ts";
import { presentPull } from "../../core/model/pulls/state.ts";
import type { Replay } from "../../core/model/replay.ts";
import type { Trust } from "../../core/proof/checkpoint.ts";
import type { Witnessed } from "../../core/proof/cosignature.ts";
import { DamageFound } from "../../core/proof/damage.ts";
import { isObject } from "../../core/proof/json.ts";
import { type LineWithText, openTaskProof, TASK_PROOF_HEADER } from "../../core/proof/verify-task-proof.ts";
import type { PullRequest } from "../../schema/pulls.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { entriesOf, namedCommits, ownPulls } from "./proven-lines.ts";
import { type Standing, standingsIn } from "./standing.ts";

export interface Contributor extends Standing {
  /** The token's name. */
  actor: string;
  agent_ids: string[];
  programs: string[];
  models: string[];
}

interface Placed {
  actor: string;
  at: string;
  log_index: number;
}

export interface TaskSummary {
  id: string;
  title: string;
  project_id: string | null;
  status: string;
  deleted: boolean;
  commit: string | null;
  /** All that it ever named. */
  named_commits: string[];
  /** All that its transcripts list. */
  made_commits: string[];
  /** Another task had named its commit before it did. */
  shared_commit: boolean;
  contributors: Contributor[];
  /** Those that no thought of this task supersedes. */
  decisions: (Placed & { content: string })[];
  /** Null if the proof holds no result on the task's commit. */
  ci: { status: string; checks: { name: string; status: string; log_index: number }[] } | null;
  approvals: (Placed & Standing & { commit: string | null; comment?: string })[];
  pull_requests: PullRequest[];
  proof: Inspected & { origin: string; size: number; witnessed?: Witnessed };
}

/** A summary, with what it was read from. */
export interface ExaminedProof {
  summary: TaskSummary;
  lines: LineWithText[];
  replay: Replay;
  task: TaskRow;
}

const distinct = (values: string[]): string[] => [...new Set(values)];

function contributorsOf(lines: LineWithText[], replay: Replay): Contributor[] {
  const standingAt = standingsIn(lines, replay);
  const acts: { actor: string; index: number; agent_id?: string; program?: string; usage?: { model: string }[] }[] = [
    ...entriesOf(lines, "task.claimed"),
    ...entriesOf(lines, "transcript"),
    ...entriesOf(lines, "thought"),
    ...entriesOf(lines, "task.updated").filter(({ commit }) => commit),
  ];
  return groupBy(acts, ({ actor }) => actor).map((own) => {
    const [{ actor }] = own;
    const standings = own.map(({ index }) => standingAt(actor, index));
    return {
      actor,
      ...standings[0],
      issuer: standings.reduce((agreed, { issuer }) => (issuer === agreed ? agreed : undefined), standings[0]?.issuer),
      agent_ids: distinct(own.flatMap(({ agent_id = actor }) => (agent_id === actor ? [] : agent_id))),
      programs: distinct(own.flatMap(({ program }) => program ?? [])),
      models: distinct(own.flatMap(({ usage = [] }) => usage.map(({ model }) => model))),
    };
  });
}

function decisionsOf(lines: LineWithText[]): TaskSummary["decisions"] {
  const thoughts = entriesOf(lines, "thought");
  const superseded = new Set(thoughts.map(({ supersedes }) => supersedes));
  return thoughts
    .filter(({ type, id }) => type === "decision" && !superseded.has(id))
    .map(({ actor, at, index, content = REDACTED }) => ({ actor, at, log_index: index, content }));
}

function ciOf(lines: LineWithText[], replay: Replay, { commit, project_id }: TaskRow): TaskSummary["ci"] {
  const results = replay.stateOf("commit", commit ?? undefined);
  if (!results) return null;
  const done = entriesOf(lines, "task.updated").findLast(({ evidence }) => evidence);
  const required =
    done?.evidence?.required_checks ?? replay.stateOf("project", project_id ?? undefined)?.required_checks;
  const { status, counted } = judgeResults(results, required ?? []);
  return { status, checks: counted.map(({ name, status, index }) => ({ name, status, log_index: index })) };
}

function approvalsOf(lines: LineWithText[], replay: Replay, { approvals }: TaskRow): TaskSummary["approvals"] {
  const standingAt = standingsIn(lines, replay);
  const authors = entriesOf(lines, "thought").map(({ actor }) => actor);
  const counting = countingApprovals(approvals, authors).map(({ task_seq }) => task_seq);
  return entriesOf(lines, "task.approved")
    .filter(({ task_seq }) => counting.includes(task_seq))
    .map(({ actor, at, index, commit, prose }) => ({
      actor,
      ...standingAt(actor, index),
      at,
      log_index: index,
      commit,
      comment: prose?.comment,
    }));
}

/** Throws unless `proof` is a sound proof of the task `id`. Rules that were broken are listed in the summary's `proof`. */
export async function examineProof(id: string, proof: unknown, trust: Trust): Promise<ExaminedProof> {
  if (!isObject(proof) || proof.format !== TASK_PROOF_HEADER.format || proof.task_id !== id)
    throw new DamageFound(`this is no proof of task ${id}`);
  const inspection = new Inspection();
  const { checkpoint, lines } = await openTaskProof(proof, trust, inspection);
  const replay = inspection.oneTask(lines);
  const task = replay.stateOf("task", id);
  if (!task) throw new DamageFound(`the proof does not show how task ${id} was created`);

  const inspected = inspection.result();
  const broken = new Set(inspected.broken_rules?.map(({ index }) => index));
  const lawful = lines.filter(({ location }) => !broken.has(location.index));
  const titled = lines.find(({ entry }) => entry.task_seq === task.title_seq);
  const naming = entriesOf(lines, "task.updated").findLast(({ commit }) => commit !== undefined);
  const { origin, size, witnessed } = checkpoint;
  const summary = {
    id,
    title: String(titled?.detail?.title ?? REDACTED),
    project_id: task.project_id,
    status: task.status,
    deleted: task.deleted_at !== null,
    commit: task.commit,
    named_commits: namedCommits(lines),
    made_commits: distinct(entriesOf(lines, "transcript").flatMap(({ commits = [] }) => commits)),
    shared_commit: naming?.shared_commit === true,
    contributors: contributorsOf(lines, replay),
    decisions: decisionsOf(lawful),
    ci: ciOf(lines, replay, task),
    approvals: approvalsOf(lawful, replay, task),
    pull_requests: ownPulls(lines).map(presentPull),
    proof: { origin, size, witnessed, ...inspected },
  };
  return { summary, lines, replay, task };
}

export async function summariseProof(id: string, proof: unknown, trust: Trust): Promise<TaskSummary> {
  return (await examineProof(id, proof, trust)).summary;
}
