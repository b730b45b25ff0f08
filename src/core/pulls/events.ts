// The events of pull requests live only in the ledger, under the pull request's name.

import type { ResultLine } from "../history/changes.ts";
import { readPullLines } from "../history/commits.ts";
import { parseDetail } from "../history/lines.ts";
import type { Prose } from "../model/kind.ts";
import type { PlacedPullEvent } from "../model/pulls/event.ts";
import type { EntryOf } from "../model/registry.ts";
import type { Workspace } from "../platform/workspace.ts";

export type StoredPullEvent = PlacedPullEvent & { name: string; prose?: Prose };

export function toPullEvent({ index, entry, detail }: ResultLine): StoredPullEvent {
  return { ...(JSON.parse(entry) as EntryOf<"pull_request">), index, prose: parseDetail(detail) ?? undefined };
}

/** Returns a look-up of the pull requests that ever had a commit as their head, each as its events. */
export function pullsByHead(lines: ResultLine[]): (commit: string | null) => StoredPullEvent[][] {
  const pulls = [...Map.groupBy(lines.map(toPullEvent), ({ name }) => name).values()];
  return (commit) => pulls.filter((events) => events.some(({ head }) => head === commit));
}

export async function readPulls(workspace: Workspace, commit: string | null): Promise<StoredPullEvent[][]> {
  return pullsByHead(await readPullLines(workspace, commit === null ? [] : [commit]))(commit);
}
