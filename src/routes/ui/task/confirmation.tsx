// What a task's page says after an action: that it was done, and what needs the lead next.

import type { Child } from "hono/jsx";
import { invoke } from "../../../core/operation/operation.ts";
import { pageCardLists, type ShownTask, type TaskCard } from "../../../core/pages/operations.ts";
import { NEEDS } from "../../../schema/pages.ts";
import { type AppContext, callerOf } from "../../context.ts";
import { queryValue, taskHref } from "../links.ts";
import { powersOf } from "../powers.ts";

const DEEDS = new Map([
  ["approve", "You approved it."],
  ["finish", "You finished it."],
  ["rework", "You sent it back."],
  ["comment", "Your comment was added."],
  ["reopen", "You reopened it."],
  ["release", "You released the claim."],
  ["cancel", "You cancelled it."],
  ["create", "You created it."],
  ["edit", "Your changes were saved."],
]);

async function nextInInbox(c: AppContext, id: string): Promise<TaskCard | undefined> {
  const lists = await invoke(pageCardLists, callerOf(c), { filters: NEEDS.map((need) => ({ need })), limit: 2 });
  return lists.flatMap(({ cards }) => cards).find((card) => card.id !== id);
}

export async function confirmation(c: AppContext, id: string): Promise<(shown: ShownTask) => Child> {
  const deed = DEEDS.get(queryValue(c, "did") ?? "");
  if (!deed) return () => null;
  const { leads } = powersOf(c);
  const next = leads ? await nextInInbox(c, id) : undefined;
  // The address can be passed on to somebody who did nothing.
  return ({ task, timeline }) =>
    timeline.items.some(({ entry }) => entry?.actor === c.get("principal").actor) && (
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
