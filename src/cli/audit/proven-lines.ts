// Picks entries out of the lines of a task's proof.

import { groupBy } from "../../core/model/group-by.ts";
import type { Prose } from "../../core/model/kind.ts";
import type { Entry, EntryOf } from "../../core/model/registry.ts";
import { isWellFormed } from "../../core/model/replay.ts";
import type { LineWithText } from "../../core/proof/verify-task-proof.ts";

/** `prose` and `content` are absent once they are redacted. */
export type Proven<Signed = Entry> = Signed & { index: number; prose?: Prose; content?: string };

export function entriesOf<Name extends Entry["kind"]>(lines: LineWithText[], kind: Name): Proven<EntryOf<Name>>[] {
  return lines
    .filter(({ entry }) => entry.kind === kind && isWellFormed(entry))
    .map(({ entry, location, detail, content }) => ({
      ...(entry as unknown as EntryOf<Name>),
      index: location.index,
      prose: (detail ?? undefined) as Prose | undefined,
      content: content ?? undefined,
    }));
}

/** Every commit that the task names, or once did. */
export function namedCommits(lines: LineWithText[]): string[] {
  const own = lines.filter(({ entry }) => entry.task_id !== undefined && typeof entry.commit === "string");
  return [...new Set(own.map(({ entry }) => entry.commit as string))];
}

/** The events of each pull request that ever had one of those as its head. Anyone can add other signed ones to a proof. */
export function ownPulls(lines: LineWithText[]): Proven<EntryOf<"pull_request">>[][] {
  const named = namedCommits(lines);
  const pulls = groupBy(entriesOf(lines, "pull_request"), ({ name }) => name);
  return pulls.filter((events) => events.some(({ head }) => named.includes(head)));
}
