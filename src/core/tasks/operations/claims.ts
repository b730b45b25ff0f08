import * as z from "zod";
import * as field from "../../../schema/fields.ts";
import * as shape from "../../../schema/tasks.ts";
import { claimResult } from "../../../schema/trail.ts";
import { invalidField } from "../../model/failure.ts";
import { ADDS, CHANGES, defineInternal, defineOperation } from "../../operation/operation.ts";
import { runChore } from "../../platform/faults.ts";
import { briefClaim, briefOutcome } from "../reading/brief.ts";
import { runCommand } from "../writer/client.ts";
import { claimTask } from "./find-claim.ts";
import { endWaits } from "./waits.ts";

export const taskClaim = defineOperation({
  name: "task_claim",
  title: "Claim a task",
  description:
    "Start here. Leases a task to you: the one with id, or else the best ready one (if none is, task is null with a reason). Read recent_thoughts and context. Keep claim_id: pass it to task_update and task_release, and here to renew before expires_at.",
  role: "agent",
  tool: true,
  hints: ADDS,
  rest: { method: "POST", path: "/claims" },
  input: shape.claimTask,
  output: claimResult,
  brief: briefClaim,
  handler: claimTask,
});

export const taskRelease = defineOperation({
  name: "task_release",
  title: "Release a task",
  description:
    "Gives up your claim. Pass finish when only CI, approval or a merge is missing. To wait for those or a time and then go on, park it here instead of polling.",
  role: "agent",
  tool: true,
  hints: CHANGES,
  rest: { method: "DELETE", path: "/tasks/{id}/claim" },
  input: shape.releaseTask,
  output: shape.task,
  brief: briefOutcome,
  handler(call, input) {
    if (input.finish && (input.wait_for ?? input.wait_until))
      throw invalidField("finish", "waits for all the gates, so leave out wait_for and wait_until");
    return runCommand(call, input.id, { type: input.finish ? "finish" : "release", input });
  },
});

/** A webhook's second step. If it fails, the event is stored all the same, and the cron ends the waits. */
export const waitsEnd = defineInternal({
  name: "waits_end",
  role: "auditor",
  input: z.strictObject({ commits: z.array(field.commit) }),
  handler: ({ workspace }, { commits }) => runChore("end_ci_waits", () => endWaits(workspace, commits)),
});
