// Asks a deployment, at its public address, whether it is well. With an admin's token this is the check of `cairn doctor`.
import { setTimeout } from "node:timers/promises";
import { version } from "../../../package.json";
import type { DeploymentCheck, DeploymentReport } from "../../schema/deployment.ts";
import { callApi, send } from "../common/api.ts";
import { codeOf } from "../common/client.ts";
import { CliError, EXIT } from "../common/output.ts";

interface Target {
  url: string;
  token: string | undefined;
  /** Whether this deploy set the token, which must then work. An older one may have been changed, or be an agent's. */
  isTokenNew: boolean;
}

/** Each is missing if the token may not read it. */
export interface Findings {
  key?: string;
  /** Only the cron's can have failed. */
  checks?: DeploymentCheck[];
}

/** A new address, or a new release, takes a while to reach all of Cloudflare. */
const PATIENCE_MS = 90_000;
const RETRY_MS = 1000;
/** Waiting mends neither of these. */
const DATABASE_CHECKS = ["migrations", "triggers"];

async function readIfAllowed({ url, token, isTokenNew }: Target, path: string): Promise<Response | undefined> {
  if (!token) return undefined;
  return callApi({ url, token }, "GET", path).catch((error: unknown) => {
    const isRefused = codeOf(error) === "ERR_UNAUTHORIZED" || codeOf(error) === "ERR_FORBIDDEN";
    if (isRefused && !isTokenNew) return undefined;
    throw error;
  });
}

async function examine(target: Target): Promise<Findings> {
  const health = await (await send(new URL("/health", target.url), {})).json();
  if (health.version !== version) throw new Error(`It answers as release ${health.version}, not ${version}.`);
  const report: DeploymentReport | undefined = await (await readIfAllowed(target, "/deployment"))?.json();
  // A cron that was only just set cannot have run.
  const failures = report?.checks.filter(({ name, outcome }) => outcome === "failed" && name !== "cron") ?? [];
  if (failures.length > 0)
    throw new CliError(
      failures.some(({ name }) => DATABASE_CHECKS.includes(name)) ? EXIT.broken : EXIT.unanswered,
      failures.map(({ name, message }) => `${name}: ${message}`).join(" "),
    );
  const key = await (await readIfAllowed(target, "/log/key"))?.text();
  return { key: key?.trim(), checks: report?.checks };
}

export async function awaitSoundness(target: Target): Promise<Findings> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await examine(target);
    } catch (error) {
      const exitCode = error instanceof CliError ? error.exitCode : EXIT.unanswered;
      if (exitCode === EXIT.broken || Date.now() > deadline)
        throw new CliError(
          exitCode,
          `Cairn is deployed, but fails its check at ${target.url}. ${(error as Error).message}`,
        );
      await setTimeout(RETRY_MS);
    }
  }
}
