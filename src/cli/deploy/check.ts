// Asks a deployment, at its public address, whether it is well.
import { setTimeout } from "node:timers/promises";
import { version } from "../../../package.json";
import { callApi, send } from "../common/api.ts";
import { CliError, EXIT } from "../common/output.ts";

/** A new address, or a new release, takes a while to reach all of Cloudflare. */
const PATIENCE_MS = 90_000;
const RETRY_MS = 1000;

export async function awaitHealth(url: string): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      const health = await (await send(new URL("/health", url), {})).json();
      if (health.version === version) return;
      throw new CliError(EXIT.unanswered, `It answers as release ${health.version}, not ${version}.`);
    } catch (error) {
      const exitCode = error instanceof CliError ? error.exitCode : EXIT.unanswered;
      if (exitCode === EXIT.broken || Date.now() > deadline)
        throw new CliError(exitCode, `Cairn is deployed, but ${url}/health fails. ${(error as Error).message}`);
      await setTimeout(RETRY_MS);
    }
  }
}

export async function verifierKey(url: string, token: string): Promise<string> {
  return (await (await callApi({ url, token }, "GET", "/log/key")).text()).trim();
}
