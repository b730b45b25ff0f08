import { GATES, type Gate } from "../schema/vocabulary.ts";
import type { Env } from "./env.ts";
import { Failure, quote } from "./errors.ts";

export function misconfigured(cause: string): Failure {
  return new Failure("ERR_UNAVAILABLE", `Cairn is not set up correctly: ${cause}.`, { retryable: false });
}

/** Splits at commas, except inside parentheses: GitHub names matrix jobs like `test (20, linux)`. */
function listOf(setting = ""): string[] {
  const items = setting.split(/,(?![^(]*\))/).map((item) => item.trim());
  return items.filter(Boolean);
}

export function defaultGates(env: Env): Gate[] {
  return listOf(env.CAIRN_DEFAULT_GATES).map((name) => {
    const gate = GATES.find((known) => known === name.toLowerCase());
    if (!gate) throw misconfigured(`CAIRN_DEFAULT_GATES names ${quote(name)}, but the gates are ${GATES.join(", ")}`);
    return gate;
  });
}

export function requiredChecks(env: Env): string[] {
  return listOf(env.CAIRN_REQUIRED_CHECKS);
}

export function allowedOrigins(env: Env): string[] {
  return listOf(env.CAIRN_ALLOWED_ORIGINS).map((text) => {
    const origin = URL.canParse(text) ? new URL(text).origin : "null";
    if (origin === "null") {
      throw misconfigured(
        `CAIRN_ALLOWED_ORIGINS holds ${quote(text)}, which is not an origin like https://example.com`,
      );
    }
    return origin;
  });
}

/** How many D1 queries one verification or export call may make. The paid plan allows 1,000, and a page may run over. */
export function queryBudget({ CAIRN_QUERY_BUDGET: setting }: Env): number {
  const budget = Number(setting || 800);
  if (!Number.isInteger(budget) || budget < 1)
    throw misconfigured("CAIRN_QUERY_BUDGET must be a positive whole number");
  return budget;
}

/** Secrets are trimmed, because one piped in from a file ends in a newline. */
export function secret(env: Env, name: Extract<keyof Env, `${string}_${"TOKEN" | "KEY" | "SECRET"}`>): string {
  return env[name]?.trim() ?? "";
}

export function requireSecrets(env: Env): void {
  const missing = (["CAIRN_ADMIN_TOKEN", "CAIRN_SIGNING_KEY"] as const).filter((name) => !secret(env, name));
  if (missing.length > 0) {
    throw misconfigured(`${missing.join(" and ")} must be set, with \`wrangler secret put\``);
  }
}
