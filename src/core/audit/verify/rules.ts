// Replays the rules over one page. A replay of everything before it would not fit in a Worker, so this fetches
// only the earlier entries that the page's rules rely on.

import type { State } from "../../../schema/vocabulary.ts";
import { findPastSubtasks, readChanges } from "../../history/changes.ts";
import { findPullNames } from "../../history/commits.ts";
import type { StoredEntry } from "../../history/lines.ts";
import { parseEntry, readStoredEntry } from "../../history/lines.ts";
import { readLatestThoughts } from "../../history/records.ts";
import { askLog } from "../../log/client.ts";
import { RULES, rulesOf } from "../../model/kind.ts";
import type { Entry } from "../../model/registry.ts";
import { isChange, kindsOf } from "../../model/registry.ts";
import { Replay } from "../../model/replay.ts";
import type { Subject } from "../../model/subjects.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Check } from "./check.ts";
import type { IndexedEntry } from "./page-findings.ts";

type Key = string | null | undefined;

/** Gathers the entries that a page relies on. Those before the page are folded in at once, and the rest kept in order. */
class ReliedOnEntries {
  readonly replay = new Replay();
  readonly interleaved: IndexedEntry[] = [];
  /** Where the entries of other subjects than the page's tasks are. */
  readonly related: number[] = [];
  readonly first: number;
  readonly end: number;
  private readonly added = new Set<string>();

  constructor(
    private readonly workspace: Workspace,
    page: IndexedEntry[],
  ) {
    const [first = 0, last = 0] = [page[0]?.index, page.at(-1)?.index];
    this.first = first;
    // A page with no gaps already holds everything from its first index on.
    this.end = last - first + 1 === page.length ? first : last;
  }

  /** `isRelated` is false for the page's own tasks. */
  async addSubjects(subject: Subject, keys: Key[], isRelated = true): Promise<void> {
    const wanted = [...new Set(keys)].filter(
      (key): key is string => typeof key === "string" && !this.added.has(`${subject} ${key}`),
    );
    for (const key of wanted) this.added.add(`${subject} ${key}`);
    for await (const change of readChanges(this.workspace, subject, wanted, this.end)) {
      if (isRelated) this.related.push(change.index);
      this.add(change);
    }
  }

  add({ index, entry }: Omit<StoredEntry, "mac">): void {
    if (index < this.first) this.replay.note(index, parseEntry(entry));
    else this.interleaved.push({ index, entry: parseEntry(entry) });
  }
}

/** Each value that the entries have in the fields `names`. */
function valuesIn(lines: IndexedEntry[], ...names: string[]): Key[] {
  return names.flatMap((name) => lines.map(({ entry }) => (entry as Record<string, Key>)[name]));
}

/** No entry may name older rules than an earlier one. So the replay is told the rules of the entry just before the page. */
async function noteRulesBefore({ workspace, report, pin }: Check, page: IndexedEntry[], replay: Replay): Promise<void> {
  const index = (page[0]?.index ?? 0) - 1;
  if (index < 0) return;
  // No shape has been checked yet, so `rules` can be any JSON.
  const hasOlderRules = page.some(({ entry }) => typeof rulesOf(entry) === "number" && rulesOf(entry) < RULES);
  const { entry = "" } = (await readStoredEntry(workspace, index)) ?? {};
  const rules = rulesOf(parseEntry(entry));
  if (!hasOlderRules && rules === RULES) return;
  const [isSigned] = await askLog(workspace, (log) => log.holds([{ index, entry }]));
  if (isSigned) return replay.note(index, { rules });
  // The entry is damaged. A walk through the workspace reports that on the entry's own page. One task's verification
  // reports it only if the page names older rules, since only then is a verdict likely to depend on it.
  if (pin.taskId === undefined || !hasOlderRules) return;
  report.problem({
    index,
    message: `Ledger entry ${index} is missing or was changed, so the rules in force after it are unknown.`,
  });
}

/** Judges each line as things stood at its index. Returns the indexes of the other subjects' entries that it relied on. */
export async function checkRules(check: Check, page: IndexedEntry[]): Promise<number[]> {
  const { workspace, report, scanRows } = check;
  const reliedOn = new ReliedOnEntries(workspace, page);
  const { replay } = reliedOn;
  const changes = page.filter(({ entry }) => isChange(entry));
  const tasksWhere = (matches: (entry: Partial<Entry>) => boolean): string[] => [
    ...new Set(changes.flatMap(({ entry }) => (matches(entry) ? (entry.task_id ?? []) : []))),
  ];
  const hasMoved = (entry: Partial<Entry>, status: State): boolean =>
    entry.kind === "task.updated" && entry.status === status;
  const done = tasksWhere((entry) => hasMoved(entry, "DONE"));
  const ended = tasksWhere((entry) => entry.kind === "task.deleted" || hasMoved(entry, "CANCELLED"));
  const approved = tasksWhere(({ kind }) => kind === "task.approved");
  const changed = tasksWhere(() => true);
  /** Each value that a field of these tasks had before the page, or gets in it. */
  const everHad = (name: "commit" | "project_id" | "parent_id", ids: string[]): Key[] => {
    const wanted = new Set<string | undefined>(ids);
    const ofThese = changes.filter(({ entry }) => wanted.has(entry.task_id));
    return [...ids.map((id) => replay.stateOf("task", id)?.[name]), ...valuesIn(ofThese, name)];
  };
  const ofTokens = changes.filter(({ entry }) => kindsOf("token").some((kind) => kind === entry.kind));

  await noteRulesBefore(check, page, replay);
  await reliedOn.addSubjects("task", valuesIn(page, "task_id"), false);
  for await (const thought of readLatestThoughts(workspace, [...done, ...approved], reliedOn.first, scanRows))
    reliedOn.add(thought);
  await reliedOn.addSubjects("session", valuesIn(page, "session_id"));
  await reliedOn.addSubjects("token", [
    ...valuesIn(page, "actor", "supersedes_actor"),
    ...valuesIn(ofTokens, "name", "owner"),
    ...done.flatMap((id) => replay.workersOf(id)),
  ]);
  const commits = everHad("commit", done).filter((commit) => typeof commit === "string");
  await reliedOn.addSubjects("commit", commits);
  await reliedOn.addSubjects("pull", await findPullNames(workspace, commits));
  await reliedOn.addSubjects("project", everHad("project_id", changed));
  const subtasks = await findPastSubtasks(workspace, [...done, ...ended], reliedOn.end);
  await reliedOn.addSubjects("task", [...everHad("parent_id", changed), ...subtasks]);

  const own = new Set(page.map(({ index }) => index));
  const others = reliedOn.interleaved.filter(({ index }) => !own.has(index));
  for (const { index, entry } of [...page, ...others].sort((left, right) => left.index - right.index)) {
    if (own.has(index)) report.judged(replay.add(index, entry));
    else replay.note(index, entry);
  }
  return reliedOn.related;
}
