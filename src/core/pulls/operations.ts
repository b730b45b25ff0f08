import * as z from "zod";
import * as shape from "../../schema/pulls.ts";
import { findCommitLinks, hasPullEvent, readLinesOfPull } from "../history/commits.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { invalidField } from "../model/failure.ts";
import { PULL_EVENT, pullName } from "../model/pulls/event.ts";
import { defineInternal, defineOperation, READS } from "../operation/operation.ts";
import { canonicalJson, sha256Hex } from "../proof/hash.ts";
import { toPullEvent } from "./events.ts";

/** Anyone can review in a public repository, and must not be able to make a task too large to read or prove. */
const MAX_OUTSIDE_REVIEWS = 50;

/** Stores an event unless it is stored already, and gives every head that its pull request has had. */
export const pullStore = defineInternal({
  name: "pull_store",
  // The kind's rule admits only the webhooks' own actors.
  role: "auditor",
  input: z.object({ event: PULL_EVENT, prose: z.record(z.string(), z.string().optional()) }),
  async handler(call, { event, prose }) {
    const [name, event_id] = [pullName(event), await sha256Hex(canonicalJson(event))];
    const readEvents = async () => (await readLinesOfPull(call.workspace, name)).map(toPullEvent);
    const { index } = await writeOnce(call, async (author) => {
      const events = await readEvents();
      const outside = events.filter(({ review }) => review?.member === false);
      const isTooMany = event.review?.member === false && outside.length >= MAX_OUTSIDE_REVIEWS;
      if (isTooMany || events.some((stored) => stored.event_id === event_id)) return undefined;
      const fields = { kind: "pull_request" as const, name, event_id, ...event };
      return planEntry(author, undefined, { fields, prose, guards: [hasPullEvent(name, event_id)] });
    });
    const events = await readEvents();
    const isKept = events.some((stored) => stored.event_id === event_id);
    const status = index !== null ? "stored" : isKept ? "duplicate" : "ignored";
    return { status, heads: [...new Set(events.map(({ head }) => head))] };
  },
});

export const commitFind = defineOperation({
  name: "commit_find",
  title: "Find a commit's tasks",
  description:
    "Lists the tasks that name a commit or once did, that made it, or whose pull request was merged as it. The first 7 digits of the hash can be enough.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/commits/{hash}" },
  input: shape.findCommit,
  output: shape.commitTasks,
  async handler({ workspace }, { hash }) {
    const links = await findCommitLinks(workspace, hash);
    const [commit = null, other] = new Set(links.map((link) => link.commit));
    if (other) throw invalidField("hash", `is ambiguous: both ${commit} and ${other} begin with it. Give more digits`);
    const closest = [...Map.groupBy(links, ({ id }) => id).values()].flatMap((own) => own.slice(0, 1));
    return { commit, tasks: closest.map(({ id, via }) => ({ id, via })) };
  },
});
