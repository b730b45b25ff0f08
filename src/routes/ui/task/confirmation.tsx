// What a task's page says after an action: that it was done, and what needs the lead next.

import type { Child } from "hono/jsx";
import type { KindName } from "../../../core/model/registry.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageCardLists, type ShownTask, type TaskCard } from "../../../core/pages/operations.ts";
import { NEEDS } from "../../../schema/pages.ts";
import { type AppContext, callerOf } from "../../context.ts";
import { queryValue, taskHref } from "../links.ts";
import { powersOf } from "../powers.ts";

/** For each action, the kind of entry that it writes, and what is said of it. */
const DEEDS = new Map<string, [kind: KindName, words: string]>([
  ["approve", ["task.approved", "You approved it."]],
  ["finish", ["task.updated", "You finished it."]],
  ["rework", ["task.reworked", "You sent it back."]],
  ["comment", ["task.commented", "Your comment was added."]],
  ["reopen", ["task.reopened", "You reopened it."]],
  ["release", ["task.released", "You released the claim."]],
  ["cancel", ["task.updated", "You cancelled it."]],
  ["create", ["task.created", "You created it."]],
  ["edit", ["task.updated", "Your changes were saved."]],
]);

async function nextInInbox(c: AppContext, id: string): Promise<TaskCard | undefined> {
  const lists = await invoke(pageCardLists, callerOf(c), { filters: NEEDS.map((need) => ({ need })), limit: 2 });
  return lists.flatMap(({ cards }) => cards).find((card) => card.id !== id);
}

export async function confirmation(c: AppContext, id: string): Promise<(shown: ShownTask) => Child> {
  const [kind, deed] = DEEDS.get(queryValue(c, "did") ?? "") ?? [];
  if (!deed) return () => null;
  const { leads } = powersOf(c);
  const next = leads ? await nextInInbox(c, id) : undefined;
  // The address can be passed on to somebody who did nothing.
  return ({ task, timeline }) =>
    timeline.items.some(({ entry }) => entry?.kind === kind && entry?.actor === c.get("principal").actor) && (
      <div class="notice good confirmation" role="status">
        <strong>{deed}</strong> {task && `Its state is ${task.status}. `}
        {next && (
          <>
            Next in the inbox: <a href={taskHref(next.id)}>{next.title}</a>
          </>
        )}
        {leads && !next && "No other task is in the inbox."}
      </div>
    );
}
