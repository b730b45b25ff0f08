// Gives each item its task: the one that an earlier run made, or a free id. Only the ledger is asked, so the answer
// is the same on another machine, with another token, and after a restore.
import pMap from "p-map";
import type { Task } from "../../schema/tasks.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, read, readList, taskPath } from "../common/client.ts";
import type { HistoryEntry } from "../common/history.ts";
import { type Draft, hasMainText } from "./draft.ts";

export const CONCURRENCY = 8;

/** A weak match may be this item after an edit, or another backlog's item with the same id. */
type Match = "sure" | "weak";

export interface Placed extends Draft {
  id: string;
  /** Set if an earlier run made the task. `task` is missing if it has left the project. */
  earlier?: { history: HistoryEntry[]; task?: Task; match: Match };
  /** A task that bears this item's mark, though nothing else agrees. */
  lookalike?: string;
}

/** How a task was created, which no later edit changes. `text` is null after a redaction. */
interface Origin {
  project_id: string | null;
  text: { title: string; description?: string } | null;
}

const lastLine = (text?: string | null): string => text?.slice(text.lastIndexOf("\n") + 1) ?? "";

function asId(text: string): string {
  const plain = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return plain.replace(/[^\w.-]+/g, "-").replace(/^[._-]+/, "");
}

function candidateId({ item }: Draft, project: string, round: number): string {
  const wanted = asId(item.wantedId) || "item";
  if (round === 0) return wanted.slice(0, 200);
  return `${asId(`${project.slice(0, 40)}-${wanted.slice(0, 150)}`)}${round > 1 ? `-${round}` : ""}`;
}

/** Two backlogs can both have an item 1, so beside the mark its title, its creation time or its text must agree. */
function matchOf(
  { project_id, text }: Origin,
  draft: Draft,
  project: string,
  isDoubled: boolean,
): Match | "mark only" | "none" {
  if (project_id !== project) return "none";
  // It can't be told whose text this was, and to import it again would bring back what was erased.
  if (text === null) return "weak";
  const { mark, item, fields } = draft;
  const { title, description = "" } = text;
  if (!lastLine(description).startsWith(mark)) return "none";
  const isSameTitle = title === fields.title;
  if (isDoubled && !isSameTitle) return "mark only";
  // Many items are created on one day, so a date without a time proves nothing.
  const hasTime = /\d:\d\d/.test(item.created);
  if (hasTime && lastLine(description) === lastLine(fields.description)) return "sure";
  const isSameText = hasMainText(description, draft);
  if (isSameTitle) return isSameText ? "sure" : "weak";
  return !hasTime && isSameText && item.sections[0]?.[1] ? "weak" : "mark only";
}

async function readOrigin(server: ServerOptions, id: string): Promise<Origin | undefined> {
  try {
    // CI results can be older than the task. A cursor past them all leaves only its own entries.
    const query = { limit: 1, cursor: "c999999999999999-0" };
    const { entries } = await read<{ entries: HistoryEntry[] }>(server, `${taskPath(id)}/history`, query);
    const [created] = entries as [HistoryEntry & Pick<Origin, "project_id">];
    return { project_id: created.project_id, text: created.detail as Origin["text"] };
  } catch (error) {
    if (codeOf(error) === "ERR_NOT_FOUND") return undefined;
    throw error;
  }
}

/** For an id that looked free, and was not: a token that is limited to projects cannot see the tasks of others. */
export async function* otherFreeIds(server: ServerOptions, project: string, task: Placed): AsyncGenerator<string> {
  if (await readOrigin(server, task.id)) return;
  for (let round = 1; ; round++) {
    const id = candidateId(task, project, round);
    if (!(await readOrigin(server, id))) yield id;
  }
}

export async function placeDrafts(server: ServerOptions, project: string, drafts: Draft[]): Promise<Placed[]> {
  const { items } = await readList<Task>(server, "/tasks", "tasks", { project_id: project, include_deleted: true });
  const tasks = new Map(items.map((task) => [task.id, task]));
  const marks = new Set<string>();
  const doubled = new Set(drafts.map(({ mark }) => mark).filter((mark) => marks.has(mark) || !marks.add(mark)));
  const origins = new Map<string, Origin | undefined>();
  const placed = new Map<Draft, Placed>();
  const given = new Set<string>();
  const lookalikes = new Map<Draft, string[]>();

  /** An item takes the first id offered that is its own or free. */
  async function offer(offers: [Draft, string][]): Promise<void> {
    const unknown = new Set(offers.map(([, id]) => id).filter((id) => !origins.has(id)));
    await pMap(unknown, async (id) => origins.set(id, await readOrigin(server, id)), { concurrency: CONCURRENCY });
    for (const [draft, id] of offers) {
      const origin = origins.get(id);
      if (placed.has(draft) || given.has(id)) continue;
      const match = origin && matchOf(origin, draft, project, doubled.has(draft.mark));
      if (match === "mark only") lookalikes.set(draft, [...(lookalikes.get(draft) ?? []), id]);
      if (match === "mark only" || match === "none") continue;
      given.add(id);
      placed.set(draft, { ...draft, id, earlier: match && { history: [], task: tasks.get(id), match } });
    }
  }

  // Most earlier tasks still show their mark. One that was edited, redacted or moved is found again by its id.
  const marked = new Map<string, string[]>();
  for (const { id, description } of items) {
    const mark = lastLine(description).replace(/"(, created [^"]*)?\.$/, '"');
    if (marks.has(mark)) marked.set(mark, [...(marked.get(mark) ?? []), id]);
  }
  const likelyIds = (draft: Draft): string[] =>
    [...(marked.get(draft.mark) ?? []), ...[0, 1].map((round) => candidateId(draft, project, round))].filter((id) =>
      tasks.has(id),
    );
  await offer(drafts.flatMap((draft) => likelyIds(draft).map((id): [Draft, string] => [draft, id])));
  for (let round = 0; placed.size < drafts.length; round++) {
    await offer(
      drafts.filter((draft) => !placed.has(draft)).map((draft) => [draft, candidateId(draft, project, round)]),
    );
  }

  const all = drafts.map((draft) => ({
    ...(placed.get(draft) as Placed),
    // A task that another item of this run has taken is known to be that one.
    lookalike: lookalikes.get(draft)?.find((id) => !given.has(id)),
  }));
  const readHistory = async ({ id, earlier }: Placed): Promise<void> => {
    if (earlier) earlier.history = (await readList<HistoryEntry>(server, `${taskPath(id)}/history`, "entries")).items;
  };
  await pMap(all, readHistory, { concurrency: CONCURRENCY });
  return all;
}
