// Replays the rules over one page. A replay of everything before it would not fit in a Worker, so this fetches
// only the earlier entries that the page's rules rely on.

import { and, sql } from "drizzle-orm";
import { ledger } from "../../../schema/tables.ts";
import type { State } from "../../../schema/vocabulary.ts";
import { readChanges, type StoredChange, selectChanges } from "../../ledger/changes.ts";
import { type Keyed, pageByKey } from "../../ledger/keyset.ts";
import { parseEntry } from "../../ledger/read.ts";
import type { Entry, KindName } from "../../model/registry.ts";
import { kindsOf } from "../../model/registry.ts";
import { Replay } from "../../model/replay.ts";
import type { Subject } from "../../model/subjects.ts";
import { among, select } from "../../platform/database.ts";
import { NOTHING_TO_READ, type Reading, readTogether } from "../../platform/reading.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Check } from "./check.ts";
import { type Placed, rulesBefore } from "./rules-version.ts";

type Key = string | null | undefined;

/** The last of `count` thoughts of one author and type. */
interface LatestThought extends Keyed {
  count: number;
  entry: string | null;
}

/** Gathers the entries that a page relies on. Those before the page are folded in at once, and the rest kept in order. */
class Background {
  readonly replay = new Replay();
  readonly interleaved: Placed[] = [];
  /** Where the entries of other subjects than the page's tasks are. */
  readonly related: number[] = [];
  private readonly added = new Set<string>();
  private readonly first: number;
  private readonly end: number;

  constructor(
    private readonly workspace: Workspace,
    private readonly scanRows: number,
    page: Placed[],
  ) {
    const [first = 0, last = 0] = [page[0]?.index, page.at(-1)?.index];
    this.first = first;
    // A page with no gaps already holds everything from its first index on.
    this.end = last - first + 1 === page.length ? first : last;
  }

  /** `isRelated` is false for the page's own tasks. */
  subjects(subject: Subject, keys: Iterable<Key>, isRelated = true): Reading {
    const wanted = [...new Set(keys)].filter(
      (key): key is string => typeof key === "string" && !this.added.has(`${subject} ${key}`),
    );
    for (const key of wanted) this.added.add(`${subject} ${key}`);
    if (wanted.length === 0 || this.end === 0) return NOTHING_TO_READ;
    return {
      queries: [selectChanges(subject, wanted, this.end)],
      finish: async ([firstPage]) => {
        const changes = readChanges(this.workspace, subject, wanted, this.end, firstPage as StoredChange[]);
        for await (const { idx, entry } of changes) {
          if (isRelated) this.related.push(idx);
          this.add(idx, entry);
        }
      },
    };
  }

  /** Every task that was ever put under one of these. */
  async addSubtasks(parentIds: string[]): Promise<void> {
    if (parentIds.length === 0 || this.end === 0) return;
    const children = await this.workspace.db
      .selectDistinct({ id: ledger.task_id })
      .from(ledger)
      .where(and(among(ledger.parent_id, parentIds), sql`+idx < ${this.end}`));
    const ids = children.map(({ id }) => id);
    await readTogether(this.workspace, this.subjects("task", ids));
  }

  /** Of a task's thoughts, the rules need only each author's last of each type. */
  async addThoughts(taskIds: string[]): Promise<void> {
    if (taskIds.length === 0 || this.first === 0) return;
    const rows = sql`SELECT task_id AS key, log_index AS idx, actor, type FROM thought_records WHERE log_index < ${this.first}`;
    const thoughts = { rows, key: sql`task_id`, idx: sql`log_index`, keys: taskIds };
    for (let last: Keyed | undefined, isFull = true; isFull; ) {
      const latest: LatestThought[] = await select<LatestThought>(
        this.workspace,
        sql`SELECT key, last_index AS idx, count, (SELECT entry FROM ledger WHERE ledger.idx = last_index) AS entry FROM (
            SELECT key, max(idx) AS last_index, count(*) AS count FROM (${pageByKey(thoughts, last, this.scanRows)})
            GROUP BY key, actor, type) ORDER BY key, idx`,
      );
      for (const { idx, entry } of latest) if (entry !== null) this.add(idx, entry);
      last = latest.at(-1);
      isFull = latest.reduce((sum, { count }) => sum + count, 0) === this.scanRows;
    }
  }

  private add(index: number, text: string): void {
    const entry = parseEntry(text);
    if (index < this.first) this.replay.note(index, entry);
    else this.interleaved.push({ index, entry });
  }
}

/** Each value that the entries have in the fields `names`. */
function valuesIn(lines: Placed[], ...names: string[]): Set<Key> {
  const values = new Set<Key>();
  for (const name of names) for (const { entry } of lines) values.add((entry as Record<string, Key>)[name]);
  return values;
}

/** Judges each line as things stood at its index. Returns the indexes of the other subjects' entries that it relied on. */
export async function checkRules(check: Check, page: Placed[]): Promise<number[]> {
  const { workspace, report, scanRows } = check;
  if (page.length === 0) return [];
  const background = new Background(workspace, scanRows, page);
  const { replay } = background;
  const changes = page.filter(({ entry }) => entry.kind !== "thought");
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
    return [
      ...ids.map((id) => replay.stateOf("task", id)?.[name]),
      ...valuesIn(
        changes.filter(({ entry }) => wanted.has(entry.task_id)),
        name,
      ),
    ];
  };

  const tokenKinds = kindsOf("token");
  const tokenChanges = changes.filter(({ entry }) => tokenKinds.includes(entry.kind as KindName));
  const namedByTasks = (): Reading[] => [
    background.subjects("task", everHad("parent_id", changed)),
    background.subjects("commit", everHad("commit", done)),
    background.subjects("project", everHad("project_id", changed)),
  ];

  await readTogether(
    workspace,
    rulesBefore(check, page, replay),
    background.subjects("task", valuesIn(page, "task_id"), false),
    background.subjects("session", valuesIn(page, "session_id")),
    background.subjects("token", [...valuesIn(page, "actor", "supersedes_actor"), ...valuesIn(tokenChanges, "name")]),
    ...namedByTasks(),
  );
  await background.addThoughts([...done, ...approved]);
  // The tasks' earlier entries, which are in by now, may name more of these than the page did.
  await readTogether(workspace, ...namedByTasks());
  await background.addSubtasks([...done, ...ended]);

  const own = new Set(page.map(({ index }) => index));
  const others = background.interleaved.filter(({ index }) => !own.has(index));
  for (const { index, entry } of [...page, ...others].sort((left, right) => left.index - right.index)) {
    if (own.has(index)) report.judged(replay.add(index, entry));
    else replay.note(index, entry);
  }
  return background.related;
}
