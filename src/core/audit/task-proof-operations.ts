import type { SQL } from "drizzle-orm";
import { eq, sql } from "drizzle-orm";
import * as z from "zod";
import * as field from "../../schema/fields.ts";
import * as shape from "../../schema/log.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { ledger, thoughtRecords } from "../../schema/tables.ts";
import { witnessOption } from "../../schema/witnesses.ts";
import type { StoredLine } from "../ledger/read.ts";
import { fitInMemory, parseEntry, selectLines } from "../ledger/read.ts";
import { Failure } from "../model/failure.ts";
import type { Entry, KindName } from "../model/registry.ts";
import { fold, isKnownKind } from "../model/registry.ts";
import { taskNotFound } from "../model/task.ts";
import { withMemoryFor } from "../operation/memory.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { among, select } from "../platform/database.ts";
import { shownTaskId } from "../platform/scoped-database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { TASK_PROOF_HEADER } from "../proof/verify-task-proof.ts";
import { proveLines } from "./prove.ts";

// With its inclusion proof an entry takes about 1.4 KB, and `cairn verify` reads a document of up to 8 million characters.
const MAX_LINES = 2500;
const MAX_CHARACTERS = 7_000_000;

function tooLarge(id: string): Failure {
  return new Failure(
    "ERR_TOO_LARGE",
    `Task ${id} has too much history for one proof (${MAX_LINES} entries, 4 MB of text). Use an export.`,
  );
}

/** The entries that the rules of these ones read: actors' tokens, policies, and the CI results behind each DONE. */
function selectRelated(entries: { index: number; entry: Entry }[], supersededAuthors: string[]): SQL {
  const [actors, projectIds] = [new Set(supersededAuthors), new Set<string>()];
  const commits: string[] = [];
  let task: TaskRow | undefined;
  for (const { index, entry } of entries) {
    task = fold(task, entry, { index });
    actors.add(entry.actor);
    if (task?.project_id) projectIds.add(task.project_id);
    if (entry.kind === "task.updated" && entry.evidence?.ci && task?.commit) commits.push(task.commit);
  }
  const named = (kind: KindName, subjects: string[]): SQL =>
    sql`SELECT idx FROM ledger WHERE ${among(sql`subject`, subjects)} AND kind = ${kind}`;
  return sql`SELECT idx AS "index", entry, NULL AS detail, NULL AS content, NULL AS redacted_by FROM ledger WHERE idx IN (
      ${named("token.created", [...actors])} UNION ALL ${named("project.policy", [...projectIds])} UNION ALL ${named("ci", commits)})
    AND +idx BETWEEN 0 AND ${entries.at(-1)?.index ?? 0} ORDER BY idx LIMIT ${MAX_LINES + 1}`;
}

/** Only of records that the caller can see. A token's entry names its projects, so that of any other author would tell of them. */
async function readSupersededAuthors(workspace: Workspace, entries: Entry[]): Promise<string[]> {
  const superseding = entries.flatMap((entry) => (entry.kind === "thought" && entry.supersedes ? entry : []));
  if (superseding.length === 0) return [];
  const ids = superseding.flatMap(({ supersedes }) => supersedes ?? []);
  const shown = await workspace.db
    .select({ id: thoughtRecords.id })
    .from(thoughtRecords)
    .where(among(thoughtRecords.id, ids));
  const shownIds = new Set<string | undefined>(shown.map(({ id }) => id));
  return superseding.flatMap(
    ({ supersedes, supersedes_actor }) => (shownIds.has(supersedes) && supersedes_actor) || [],
  );
}

async function buildProof(
  workspace: Workspace,
  id: string,
  witnessed?: boolean,
): Promise<z.output<typeof shape.taskProof>> {
  // One statement, so that text which is redacted meanwhile comes with its redaction.
  const lines = await select<StoredLine>(workspace, selectLines(sql`l.task_id = ${id}`));
  const entries = lines
    .map(({ index, entry }) => ({ index, entry: parseEntry(entry) as Entry }))
    .filter(({ entry }) => isKnownKind(entry.kind));
  const authors = await readSupersededAuthors(
    workspace,
    entries.map(({ entry }) => entry),
  );
  const related = await select<StoredLine>(workspace.unscoped(), selectRelated(entries, authors));
  if (lines.length + related.length > MAX_LINES) throw tooLarge(id);

  const { checkpoint, proven } = await proveLines(workspace, [...lines, ...related], { witnessed });
  const proof = {
    ...TASK_PROOF_HEADER,
    task_id: id,
    checkpoint,
    entries: proven.slice(0, lines.length),
    related: proven.slice(lines.length).map(({ index, entry, inclusion }) => ({ index, entry, inclusion })),
  };
  if (JSON.stringify(proof).length > MAX_CHARACTERS) throw tooLarge(id);
  return proof;
}

export const taskProve = defineOperation({
  name: "task_proof",
  title: "Prove a task",
  description:
    "One file that shows how a task was done: its entries, those that its rules relied on, and their inclusion in a signed checkpoint. `cairn verify` checks it offline.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}/proof" },
  input: z.strictObject({ id: field.label, ...witnessOption }),
  output: shape.taskProof,
  async handler({ workspace }, { id, witnessed }) {
    const own = await workspace.db
      .select({ idx: ledger.idx })
      .from(ledger)
      .where(eq(ledger.task_id, shownTaskId(id)))
      .orderBy(ledger.task_seq)
      .limit(MAX_LINES + 1);
    if (own.length === 0) throw taskNotFound(id);
    const fitted = await fitInMemory(
      workspace,
      own.map(({ idx }) => idx),
    );
    if (own.length > MAX_LINES || fitted.indexes.length < own.length) throw tooLarge(id);

    return withMemoryFor(fitted.bytes, () => buildProof(workspace, id, witnessed));
  },
});
