import * as z from "zod";
import * as field from "../../schema/fields.ts";
import * as shape from "../../schema/log.ts";
import { witnessOption } from "../../schema/witnesses.ts";
import { readChanges, readResultLines } from "../history/changes.ts";
import { readPullLines } from "../history/commits.ts";
import type { StoredLine } from "../history/lines.ts";
import { fitInMemory, parseEntry } from "../history/lines.ts";
import { findRecords } from "../history/records.ts";
import { findTaskEntries, readTaskLines } from "../history/timeline.ts";
import { Failure } from "../model/failure.ts";
import { isOnlyAboutAccess, keysReliedOn, PROOF_MAX, RELIED_ON } from "../model/proof-contents.ts";
import type { Entry } from "../model/registry.ts";
import { isKnownKind } from "../model/registry.ts";
import { taskNotFound } from "../model/task.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { withMemoryFor } from "../platform/memory.ts";
import type { Workspace } from "../platform/workspace.ts";
import { TASK_PROOF_HEADER } from "../proof/verify-task-proof.ts";
import type { LineToProve } from "./prove.ts";
import { proveLines } from "./prove.ts";

function tooLarge(id: string): Failure {
  return new Failure(
    "ERR_TOO_LARGE",
    `Task ${id} has too much history for one proof (${PROOF_MAX.lines} entries, 4 MB of text). Use an export.`,
  );
}

/** The authors of superseded records that the caller can see. Any other author's token entry would reveal its projects. */
async function readSupersededAuthors(workspace: Workspace, entries: Entry[]): Promise<string[]> {
  const ids = entries.flatMap((entry) => (entry.kind === "thought" && entry.supersedes) || []);
  const shown = new Set<string | undefined>((await findRecords(workspace, ids)).map(({ id }) => id));
  // The author comes from the signed entry, since the record's row may have been edited.
  return entries.flatMap(
    (entry) => (entry.kind === "thought" && shown.has(entry.supersedes) && entry.supersedes_actor) || [],
  );
}

async function readReliedOn(workspace: Workspace, lines: StoredLine[]): Promise<LineToProve[]> {
  const entries = lines.map(({ entry }) => parseEntry(entry) as Entry).filter(({ kind }) => isKnownKind(kind));
  const keys = keysReliedOn(entries);
  keys.token.push(...(await readSupersededAuthors(workspace, entries)));
  const related: LineToProve[] = [];
  for (const subject of RELIED_ON) {
    for await (const { index, entry } of readChanges(
      workspace.unscoped(),
      subject,
      [...new Set(keys[subject])],
      lines.at(-1)?.index,
    )) {
      if (!isOnlyAboutAccess(parseEntry(entry))) related.push({ index, entry, content: null, detail: null });
      if (related.length > PROOF_MAX.lines) return related;
    }
  }
  return related;
}

/**
 * The task's pull requests and the CI results on its last commit, up to the present. Where they would not fit, only the
 * merges are kept, so that nobody can take a task's proof away by flooding a pull request.
 */
async function readReports(workspace: Workspace, lines: StoredLine[], room: number): Promise<LineToProve[]> {
  const commits = lines
    .map(({ entry }) => parseEntry(entry))
    .flatMap((entry) => (entry.kind === "task.updated" && entry.commit) || []);
  const [pulls, results] = await Promise.all([
    readPullLines(workspace, commits),
    readResultLines(workspace, commits.slice(-1)),
  ]);
  const all = [...pulls, ...results.map((line) => ({ ...line, detail: null }))];
  const kept = all.length <= room ? all : pulls.filter(({ entry }) => "merge" in parseEntry(entry));
  return kept.map((line) => ({ ...line, content: null }));
}

async function buildProof(
  workspace: Workspace,
  id: string,
  witnessed?: boolean,
): Promise<z.output<typeof shape.taskProof>> {
  const lines = await readTaskLines(workspace, id);
  const reliedOn = await readReliedOn(workspace, lines);
  const reports = await readReports(
    workspace,
    lines,
    Math.min(PROOF_MAX.reports, PROOF_MAX.lines - lines.length - reliedOn.length),
  );
  const related = [...new Map([...reliedOn, ...reports].map((line) => [line.index, line])).values()];
  related.sort((left, right) => left.index - right.index);
  if (lines.length + related.length > PROOF_MAX.lines) throw tooLarge(id);

  const { checkpoint, proven } = await proveLines(workspace, [...lines, ...related], { witnessed });
  const proof = {
    ...TASK_PROOF_HEADER,
    task_id: id,
    checkpoint,
    entries: proven.slice(0, lines.length),
    related: proven
      .slice(lines.length)
      .map(({ index, entry, detail, inclusion }) => ({ index, entry, ...(detail && { detail }), inclusion })),
  };
  if (JSON.stringify(proof).length > PROOF_MAX.characters) throw tooLarge(id);
  return proof;
}

export const taskProve = defineOperation({
  name: "task_proof",
  title: "Prove a task",
  description:
    "One file that shows how a task was done: its entries, those that its rules relied on, its pull requests and latest CI results, and their inclusion in a signed checkpoint. `cairn verify` checks it offline.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}/proof" },
  input: z.strictObject({ id: field.label, ...witnessOption }),
  output: shape.taskProof,
  async handler({ workspace }, { id, witnessed }) {
    const own = await findTaskEntries(workspace, id, { limit: PROOF_MAX.lines + 1 });
    if (own.length === 0) throw taskNotFound(id);
    const fitted = await fitInMemory(
      workspace,
      own.map(({ index }) => index),
    );
    if (own.length > PROOF_MAX.lines || fitted.indexes.length < own.length) throw tooLarge(id);

    return withMemoryFor(fitted.bytes, () => buildProof(workspace, id, witnessed));
  },
});
