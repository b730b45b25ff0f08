// Makes from an export the task proofs that a server would give.

import { isOnlyAboutAccess, keysReliedOn, PROOF_MAX, RELIED_ON } from "../../core/model/proof-contents.ts";
import { isWellFormed } from "../../core/model/replay.ts";
import type { JsonObject } from "../../core/proof/json.ts";
import { TASK_PROOF_HEADER } from "../../core/proof/verify-task-proof.ts";
import { type Coverage, covers } from "./folder.ts";
import type { KeptExport, KeptLine } from "./kept-export.ts";
import { type Source, TOO_LARGE } from "./source.ts";

function reliedOn(kept: KeptExport, own: KeptLine[]): KeptLine[] {
  const keys = keysReliedOn(
    own.map(({ entry }) => entry).filter((entry) => isWellFormed(entry as unknown as JsonObject)),
  );
  const last = (own.at(-1) as KeptLine).index;
  return RELIED_ON.flatMap((subject) => kept.indexesOf(subject, keys[subject]))
    .filter((index) => index < last)
    .map((index) => ({ ...kept.line(index), detail: null }))
    .filter(({ entry }) => !isOnlyAboutAccess(entry));
}

/** Its pull requests, and the CI results on its last commit. Where they would not fit, only the merges are kept. */
function reports(kept: KeptExport, own: KeptLine[], room: number): KeptLine[] {
  const commits = own.flatMap(({ entry }) => (entry.kind === "task.updated" && entry.commit) || []);
  const names = commits.flatMap((commit) => [...(kept.pullsAt.get(commit) ?? [])]);
  const pulls = kept.indexesOf("pull", names).map((index) => kept.line(index));
  const results = kept.indexesOf("commit", commits.slice(-1));
  if (pulls.length + results.length > room) return pulls.filter(({ entry }) => "merge" in entry);
  return [...pulls, ...results.map((index) => ({ ...kept.line(index), detail: null }))];
}

async function prove(kept: KeptExport, id: string): ReturnType<Source["prove"]> {
  const indexes = kept.indexesOf("task", [id]);
  const bytes = indexes.reduce((sum, index) => sum + kept.bytesOf(index), 0);
  if (indexes.length > PROOF_MAX.lines || bytes > PROOF_MAX.characters) return TOO_LARGE;
  const own = indexes.map((index) => kept.line(index));
  const needed = reliedOn(kept, own);
  const room = Math.min(PROOF_MAX.reports, PROOF_MAX.lines - own.length - needed.length);
  const others = [...new Map([...needed, ...reports(kept, own, room)].map((line) => [line.index, line])).values()];
  if (own.length + others.length > PROOF_MAX.lines) return TOO_LARGE;

  const included = (lines: KeptLine[]): Promise<object[]> =>
    Promise.all(
      lines.map(async ({ index, entry, content, detail }) => ({
        index,
        entry,
        ...(content !== null && { content }),
        ...(detail !== null && { detail }),
        inclusion: await kept.inclusion(index),
      })),
    );
  const proof = {
    ...TASK_PROOF_HEADER,
    task_id: id,
    checkpoint: kept.checkpoint,
    entries: await included(own),
    related: await included(others.sort((left, right) => left.index - right.index)),
  };
  return JSON.stringify(proof).length > PROOF_MAX.characters ? TOO_LARGE : proof;
}

export function askExport(kept: KeptExport, coverage: Coverage): Source {
  return {
    ids: [...kept.tasks.values()].filter((task) => covers(coverage, task)).map(({ id }) => id),
    export: { size: kept.size, last_entry_at: kept.lastEntryAt },
    prove: (id) => prove(kept, id),
  };
}
