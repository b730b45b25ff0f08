// Finds the commits whose status the ledger's new entries may have changed.

import type { ProjectRow } from "../../../schema/tables.ts";
import { type ResultLine, readKindsBetween } from "../../history/changes.ts";
import { findCommitsOfChangedTasks, readChangedPullLines, readOpenPullLines } from "../../history/commits.ts";
import type { LogView } from "../../log/log.ts";
import { pullPrefix } from "../../model/pulls/event.ts";
import { namesRepository } from "../../model/pulls/gate.ts";
import { decidingEvent } from "../../model/pulls/state.ts";
import type { KindName } from "../../model/registry.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { toPullEvent } from "../../pulls/events.ts";
import type { StatusOutbox } from "./outbox.ts";

/** Further behind than this, it starts afresh from the open pull requests. */
const ENTRIES_A_LOOK = 20_000;
/** Each can change any commit's status. One that was judged before a repair may rest on a damaged row. */
const BEARS_ON_ALL: KindName[] = ["project.policy", "log.repaired"];

function followPulls(outbox: StatusOutbox, policies: ProjectRow[], lines: ResultLine[]): void {
  const events = lines.map(toPullEvent).filter(({ source }) => source === "github");
  for (const own of Map.groupBy(events, ({ name }) => name).values()) {
    const { repository, head, state } = decidingEvent(own);
    if (state === "open" && policies.some((policy) => namesRepository(policy, repository)))
      outbox.follow(repository, head);
  }
  outbox.markStale([...new Set(events.map(({ head }) => head))]);
}

export async function noteChanges(
  workspace: Workspace,
  outbox: StatusOutbox,
  policies: ProjectRow[],
  { origin, size }: LogView,
): Promise<void> {
  const position = outbox.position();
  const from = position?.log === origin ? position.next : -Infinity;
  if (from === size) return;
  const isLost = from > size || size - from > ENTRIES_A_LOOK;
  if (isLost || (await readKindsBetween(workspace, from, size, BEARS_ON_ALL)).length > 0) {
    const prefixes = policies
      .flatMap(({ repositories }) => repositories ?? [])
      .map((name) => pullPrefix("github", name));
    followPulls(outbox, policies, await readOpenPullLines(workspace, [...new Set(prefixes)]));
    outbox.markAllStale();
  } else {
    followPulls(outbox, policies, await readChangedPullLines(workspace, from, size));
    outbox.markStale(await findCommitsOfChangedTasks(workspace, from, size));
  }
  outbox.moveTo({ next: size, log: origin });
}
