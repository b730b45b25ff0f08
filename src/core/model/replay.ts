// Runs the rules over history. The server and `cairn verify` both use this, so they cannot judge differently.

import * as z from "zod";
import type { TaskRow } from "../../schema/tables.ts";
import type { TaskFields } from "../../schema/task-fields.ts";
import { fieldsOf } from "../../schema/task-fields.ts";
import type { JsonObject } from "../proof/json.ts";
import type { Breach, RuleName } from "./breach.ts";
import type { Facts, Trail } from "./facts.ts";
import { quote } from "./failure.ts";
import { RULES, rulesOf } from "./kind.ts";
import type { Entry } from "./registry.ts";
import { fold, isKnownKind, judge, KINDS, subjectOf } from "./registry.ts";
import type { Principal } from "./roles.ts";
import { ADMIN_ACTOR, systemPrincipal } from "./roles.ts";
import type { States, Subject } from "./subjects.ts";
import { SUBJECT_KEYS } from "./subjects.ts";
import { isOpen } from "./subtasks.ts";

export interface BrokenRule {
  index: number;
  task_id?: string;
  rule: RuleName;
  message: string;
  /** Only where the replay sees one task: the sort of entry that would excuse it, and may have been left out. */
  unlessThereIs?: Breach["unlessThereIs"];
}

/** An entry of a kind, or under rules, that this release does not know. */
export const NOT_JUDGED = "not judged";

const STAMP = { at: z.string(), actor: z.string(), rules: z.int().min(1).optional() };
const SHAPES = new Map(Object.entries(KINDS).map(([kind, { shape }]) => [kind, z.object({ ...STAMP, ...shape })]));

export function namesLaterRules(entry: JsonObject): boolean {
  return typeof entry.rules === "number" && entry.rules > RULES;
}

export function isWellFormed(entry: JsonObject): entry is JsonObject & Entry {
  return isKnownKind(entry.kind) && !needsShape(entry);
}

function needsShape(entry: JsonObject): Breach | undefined {
  const issue = SHAPES.get(entry.kind as string)?.safeParse(entry).error?.issues[0];
  return issue && { rule: "shape", code: "INVALID_PARAMS", cause: `The entry's ${issue.path.join(".")} is malformed.` };
}

/** What an entry adds to the facts about its task. */
function extendTrail(trail: Trail, entry: Entry, index: number, { rework_seq }: TaskRow): void {
  if (entry.task_seq === (rework_seq ?? 0)) trail.start = { index, time: Date.parse(entry.at) };
  if (entry.kind === "task.created") trail.creator = entry.actor;
  if (entry.kind === "task.claimed" && !trail.holders?.includes(entry.actor))
    trail.holders = [...(trail.holders ?? []), entry.actor];
  if (entry.kind === "task.approved") trail.approvals = { ...trail.approvals, [entry.task_seq]: index };
  if (entry.kind === "transcript" && !trail.transcriptOwners?.has(entry.transcript_id))
    trail.transcriptOwners = (trail.transcriptOwners ?? new Map()).set(entry.transcript_id, entry.actor);
  if (entry.kind !== "thought") return;
  trail.thought = index;
  if (entry.type === "reflection") trail.reflection = { index, task_seq: entry.task_seq };
  trail.authors ??= [];
  if (!trail.authors.includes(entry.actor)) trail.authors.push(entry.actor);
}

/**
 * Give it the entries of each subject in order, and every entry that a rule relies on before the one that it judges.
 * Memory grows with tasks, sessions, tokens, CI checks and the events of pull requests, not with thoughts.
 */
export class Replay {
  private readonly states = Object.fromEntries(Object.keys(SUBJECT_KEYS).map((subject) => [subject, new Map()])) as {
    [Name in Subject]: Map<string | undefined, States[Name]>;
  };
  private readonly trails = new Map<string | undefined, Trail>();
  private readonly openSubtasks = new Map<string | undefined, number>();
  /** A token's scope is read from its entry, and has no column. */
  private readonly scopes = new Map<string, string[]>();
  /** The names of the pull requests that ever had each commit as their head. */
  private readonly pullsAt = new Map<string | null | undefined, Set<string>>();
  private newestRules = 1;

  /** With `seesOneTask`, there are no entries of sessions or other tasks, and the rules take those as allowing all. */
  constructor(private readonly options: { seesOneTask?: boolean } = {}) {}

  stateOf<Name extends Subject>(subject: Name, key: string | undefined): States[Name] | undefined {
    return this.states[subject].get(key);
  }

  /** Who has held the task, or written a thought on it. */
  workersOf(taskId: string | undefined): string[] {
    const { holders = [], authors = [] } = this.trails.get(taskId) ?? {};
    return [...new Set([...holders, ...authors])];
  }

  /** Judges an entry as things stood before it, then folds it in. One that broke a rule still happened. */
  add(index: number, entry: JsonObject): BrokenRule | typeof NOT_JUDGED | undefined {
    if (!isKnownKind(entry.kind) || namesLaterRules(entry)) {
      this.note(index, entry);
      return NOT_JUDGED;
    }
    const malformed = needsShape(entry);
    const breach = malformed ?? this.judge(entry as unknown as Entry);
    if (!malformed) this.apply(index, entry as unknown as Entry);
    const task_id = typeof entry.task_id === "string" ? entry.task_id : undefined;
    if (!breach) return undefined;
    const { rule, cause: message, unlessThereIs } = breach;
    return { index, task_id, rule, message, ...(this.options.seesOneTask && unlessThereIs && { unlessThereIs }) };
  }

  /** Folds in an entry that is judged elsewhere, for the sake of those that rely on it. */
  note(index: number, entry: JsonObject): void {
    if (isWellFormed(entry)) this.apply(index, entry);
    else if (typeof entry.rules === "number") this.newestRules = Math.max(this.newestRules, entry.rules);
  }

  private judge(entry: Entry): Breach | undefined {
    if (rulesOf(entry) < this.newestRules) {
      const cause = `The entry names rules ${rulesOf(entry)}, after the ledger had moved to rules ${this.newestRules}.`;
      return { rule: "rules", code: "ERR_FORBIDDEN", cause };
    }
    const principal = this.principalOf(entry.actor);
    if (!principal)
      return {
        rule: "role",
        code: "ERR_FORBIDDEN",
        cause: `No token named ${quote(entry.actor)} had been created.`,
        unlessThereIs: "token",
      };
    const { subject, key } = subjectOf(entry);
    return judge(this.stateOf(subject, key), entry, this.factsFor(entry, principal));
  }

  /** Expiry and revocation take seconds to reach every isolate, so they are checked only on writing. */
  private principalOf(actor: string): Principal | undefined {
    if (actor === ADMIN_ACTOR) return { actor, role: "admin" };
    // No token's name has a colon.
    if (actor.includes(":")) return systemPrincipal(actor);
    const token = this.stateOf("token", actor);
    return token && { actor, role: token.role, projects: this.scopes.get(actor) };
  }

  private trailFor(entry: Entry): Trail | undefined {
    const trail = this.trails.get(entry.task_id);
    if (entry.kind !== "task.updated" || entry.status !== "DONE") return trail;
    const workers = this.workersOf(entry.task_id).map((actor) => {
      const { holder = null, owner = null } = this.stateOf("token", actor) ?? {};
      return { actor, holder, owner };
    });
    return { ...trail, workers };
  }

  private factsFor(entry: Entry, principal: Principal): Facts {
    if (entry.kind === "token.created") {
      const owner = this.stateOf("token", entry.owner);
      return { principal, owner: owner && { ...owner, projects: this.scopes.get(owner.name) } };
    }
    if (entry.kind === "thought") {
      const { session_id, supersedes_actor: author } = entry;
      // A task's proof leaves out the token of an author whom its reader may not know.
      const unknown = (actor: string): Principal | undefined =>
        this.options.seesOneTask ? { actor, role: "agent" } : undefined;
      const supersededAuthor = author === undefined ? undefined : (this.principalOf(author) ?? unknown(author));
      const session = this.options.seesOneTask
        ? { closed_at: null, actor: entry.actor }
        : this.stateOf("session", session_id ?? undefined);
      return { principal, session, supersededAuthor };
    }
    const task = this.stateOf("task", entry.task_id);
    const { commit, project_id, parent_id }: Partial<TaskFields> =
      entry.kind === "task.created" || entry.kind === "task.updated" ? { ...task, ...fieldsOf(entry) } : (task ?? {});
    return {
      principal,
      trail: this.trailFor(entry),
      ciResults: this.stateOf("commit", commit ?? undefined),
      pulls: [...(this.pullsAt.get(commit) ?? [])].map((name) => this.stateOf("pull", name) ?? []),
      policy: this.stateOf("project", project_id ?? undefined),
      formerPolicy: this.stateOf("project", task?.project_id ?? undefined),
      parent: this.options.seesOneTask
        ? { status: "INIT", deleted_at: null, project_id: project_id ?? null }
        : this.stateOf("task", parent_id ?? undefined),
      openSubtasks: this.openSubtasks.get(entry.task_id),
    };
  }

  private countSubtask(task: TaskRow | undefined, change: number): void {
    if (task?.parent_id && isOpen(task))
      this.openSubtasks.set(task.parent_id, (this.openSubtasks.get(task.parent_id) ?? 0) + change);
  }

  private apply(index: number, entry: Entry): void {
    this.newestRules = Math.max(this.newestRules, rulesOf(entry));
    const { subject, key } = subjectOf(entry);
    const states: Map<string | undefined, States[Subject]> = this.states[subject];
    const before = states.get(key);
    const after = key === undefined ? undefined : fold(before, entry, { index });
    if (after === undefined) return;
    states.set(key, after);
    if (entry.kind === "token.created" && entry.projects) this.scopes.set(entry.name, entry.projects);
    if (entry.kind === "pull_request")
      this.pullsAt.set(entry.head, (this.pullsAt.get(entry.head) ?? new Set<string>()).add(entry.name));
    if (subject !== "task") return;
    this.countSubtask(before as TaskRow | undefined, -1);
    this.countSubtask(after as TaskRow, 1);
    const trail = this.trails.get(key) ?? {};
    extendTrail(trail, entry, index, after as TaskRow);
    this.trails.set(key, trail);
  }
}
