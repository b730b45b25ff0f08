import * as z from "zod";
import * as field from "../../schema/fields.ts";
import * as shape from "../../schema/repair.ts";
import { CHANGES, defineOperation } from "../operation/operation.ts";
import { stopRepair, takeRepairStep } from "./stages.ts";

const FOR_ADMINS = { role: "admin", isUnscoped: true, tool: false, hints: CHANGES } as const;

export const repairStep = defineOperation({
  ...FOR_ADMINS,
  name: "repair_step",
  title: "Take a step of a repair",
  description:
    "Starts a repair, which pauses all other writes, or goes on with it. Send back `cursor`, with the lines that were `wanted`, until it is null. `cairn repair` runs all the steps.",
  rest: { method: "POST", path: "/repair" },
  input: shape.step,
  output: shape.progress,
  handler: takeRepairStep,
});

export const repairStop = defineOperation({
  ...FOR_ADMINS,
  name: "repair_stop",
  title: "Stop a repair",
  description: "Ends the pause of a repair that cannot finish. What it has mended stays.",
  rest: { method: "DELETE", path: "/repair" },
  input: z.strictObject(field.idempotent),
  output: shape.stopped,
  handler: async ({ workspace }) => ({ was_under_way: await stopRepair(workspace) }),
});
