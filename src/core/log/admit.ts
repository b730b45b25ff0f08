import { hex } from "@scure/base";
import type { Entry } from "../model/registry.ts";
import { isNextInTask } from "../proof/check.ts";
import type { Growth, LogStore } from "./store.ts";

/** Notes an entry in `growth`, or returns why it cannot come next. A MAC alone would let an old entry be replayed. */
export function admit(
  store: LogStore,
  growth: Growth,
  index: number,
  { task_id, task_seq }: Entry,
  leaf: Uint8Array,
): string | undefined {
  if (task_id === undefined) {
    const hash = hex.encode(leaf);
    if (growth.tasklessLeaves.has(hash) || store.hasTasklessLeaf(hash)) return "the entry repeats an earlier one";
    growth.tasklessLeaves.add(hash);
    return undefined;
  }
  const span = growth.tasks.get(task_id) ?? store.task(task_id);
  if (!isNextInTask(span?.last_seq, task_seq)) return "the entry is not the next one of its task";
  growth.tasks.set(task_id, {
    task_id,
    last_seq: task_seq,
    first_index: span?.first_index ?? index,
    last_index: index,
  });
  return undefined;
}
