import * as z from "zod";

const deploymentCheck = z.object({
  name: z.string(),
  outcome: z.enum(["ok", "note", "failed"]),
  message: z.string().describe("What was found. After a failure, also what to do"),
});

export const deploymentReport = z.object({ ok: z.boolean(), checks: z.array(deploymentCheck) });

export type DeploymentCheck = z.output<typeof deploymentCheck>;
export type DeploymentReport = z.output<typeof deploymentReport>;
