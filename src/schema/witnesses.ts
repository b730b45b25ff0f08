import * as z from "zod";

/** Spread into the input of every read that ends on a checkpoint. */
export const witnessOption = { witnessed: z.boolean().optional().describe("Cosigned by witnesses") };

export const witnessStatus = z.object({
  name: z.string().describe("Its name in the policy"),
  size: z.int().nullable().describe("The size of the last checkpoint that it cosigned"),
  time: z.string().nullable().describe("When it did so, by its own clock"),
  outcome: z.enum(["cosigned", "refused", "invalid", "unreachable"]).nullable().describe("Of the last offer"),
  cause: z.string().nullable().describe("Why the last offer was not cosigned"),
  since: z.string().nullable().describe("When offers began to have this outcome"),
  asked_at: z.string().nullable(),
});

export type WitnessStatus = z.infer<typeof witnessStatus>;
