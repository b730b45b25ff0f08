import type { Gate } from "../../schema/vocabulary.ts";
import { GATES } from "../../schema/vocabulary.ts";
import { Failure, quote } from "../model/failure.ts";
import type { Env } from "./env.ts";
import { LOOPBACK_HOSTS, parsePublicOrigin, parseSite, type Site } from "./sites.ts";

const LOCATION_HINTS = [
  "wnam",
  "enam",
  "sam",
  "weur",
  "eeur",
  "apac",
  "apac-ne",
  "apac-se",
  "oc",
  "afr",
  "me",
] as const;
const DEFAULT_WRITERS = 2;
const MAX_WRITERS = 64;

export type SecretName = Extract<keyof Env, `${string}_${"TOKEN" | "KEY" | "SECRET"}`>;

export interface SignInProvider {
  issuer: string;
  clientId: string;
  clientSecret: string;
}

export function misconfigured(cause: string, ...advice: string[]): Failure {
  const message = [`Cairn is not set up correctly: ${cause}.`, ...advice].join(" ");
  return new Failure("ERR_UNAVAILABLE", message, { retryable: false });
}

/** Splits at commas, except inside parentheses: GitHub names matrix jobs like `test (20, linux)`. */
function listOf(setting: string | undefined): string[] {
  if (!setting) return [];
  const items = setting.split(/,(?![^(]*\))/).map((item) => item.trim());
  return items.filter(Boolean);
}

/** Each is read when it is needed, so that one bad setting stops only what depends on it. */
export class Settings {
  constructor(private readonly env: Env) {}

  /** Throws if any setting is wrong. */
  check(): void {
    this.defaultGates();
    this.queryBudget();
    this.writerCount();
    this.locationHint();
    this.witnessSeconds();
    this.publicOrigin();
    this.databaseBytes();
    this.signInProvider();
  }

  defaultGates(): Gate[] {
    return listOf(this.env.CAIRN_DEFAULT_GATES).map((name) => {
      const gate = GATES.find((known) => known === name.toLowerCase());
      if (!gate) throw misconfigured(`CAIRN_DEFAULT_GATES names ${quote(name)}, but the gates are ${GATES.join(", ")}`);
      return gate;
    });
  }

  requiredChecks(): string[] {
    return listOf(this.env.CAIRN_REQUIRED_CHECKS);
  }

  allowedSites(): Site[] {
    return listOf(this.env.CAIRN_ALLOWED_ORIGINS).map((text) => {
      const site = parseSite(text);
      if (site) return site;
      throw misconfigured(
        `CAIRN_ALLOWED_ORIGINS holds ${quote(text)}, which is not an origin like https://example.com, nor a host name`,
      );
    });
  }

  /** Where people and clients reach Cairn, if a tunnel or proxy hides that from it. */
  publicOrigin(): string | undefined {
    const text = this.env.CAIRN_PUBLIC_URL?.trim();
    const origin = text && parsePublicOrigin(text);
    if (!text || origin) return origin || undefined;
    throw misconfigured(`CAIRN_PUBLIC_URL is ${quote(text)}, but must be like https://cairn.example.com, with no path`);
  }

  /** How many D1 queries one verification call may make. The paid plan allows 1,000, and the last page may go over the budget. */
  queryBudget(): number {
    const budget = Number(this.env.CAIRN_QUERY_BUDGET || 800);
    if (Number.isInteger(budget) && budget >= 1) return budget;
    throw misconfigured("CAIRN_QUERY_BUDGET must be a positive whole number");
  }

  /** An export spends more CPU time on each query. The whole budget could take 23 of a request's 30 seconds. */
  exportBudget(): number {
    return Math.ceil(this.queryBudget() / 5);
  }

  writerCount(): number {
    const count = Number(this.env.CAIRN_WRITERS || DEFAULT_WRITERS);
    if (Number.isInteger(count) && count >= 1 && count <= MAX_WRITERS) return count;
    throw misconfigured(`CAIRN_WRITERS must be a whole number from 1 to ${MAX_WRITERS}`);
  }

  locationHint(): DurableObjectLocationHint | undefined {
    const wanted = this.env.CAIRN_LOCATION_HINT?.trim().toLowerCase();
    const hint = LOCATION_HINTS.find((known) => known === wanted);
    if (!wanted || hint) return hint;
    throw misconfigured(`CAIRN_LOCATION_HINT is ${quote(wanted)}, but the hints are ${LOCATION_HINTS.join(", ")}`);
  }

  /** The text of a tlog-policy, or nothing. */
  witnessPolicy(): string {
    return this.env.CAIRN_WITNESS_POLICY?.trimEnd() ?? "";
  }

  witnessSeconds(): number {
    const seconds = Number(this.env.CAIRN_WITNESS_SECONDS || 300);
    if (Number.isInteger(seconds) && seconds >= 1 && seconds <= 86_400) return seconds;
    throw misconfigured("CAIRN_WITNESS_SECONDS must be a whole number from 1 to 86400");
  }

  /** It is checked where notices read it, so that no write depends on it. */
  notifyUrl(): string {
    return this.env.CAIRN_NOTIFY_URL?.trim() ?? "";
  }

  sendsStatuses(): boolean {
    return this.secret("CAIRN_GITHUB_TOKEN") !== "";
  }

  /** Without a final slash. */
  githubApiUrl(): string {
    const url = URL.parse(this.env.CAIRN_GITHUB_API_URL?.trim() || "https://api.github.com");
    if (url && /^https?:$/.test(url.protocol)) return url.origin + url.pathname.replace(/\/+$/, "");
    throw misconfigured("CAIRN_GITHUB_API_URL must be like https://github.example.com/api/v3");
  }

  /** The size at which D1 is full, if the operator has said. */
  databaseBytes(): number | undefined {
    if (!this.env.CAIRN_DATABASE_MB) return undefined;
    const bytes = Math.ceil(Number(this.env.CAIRN_DATABASE_MB) * 1_000_000);
    if (Number.isSafeInteger(bytes) && bytes > 0) return bytes;
    throw misconfigured("CAIRN_DATABASE_MB must be a positive number");
  }

  /** Where people sign in, if anywhere. */
  signInProvider(): SignInProvider | undefined {
    const { CAIRN_OIDC_ISSUER, CAIRN_OIDC_CLIENT_ID, CAIRN_OIDC_CLIENT_SECRET } = this.env;
    const [issuer, clientId, clientSecret] = [CAIRN_OIDC_ISSUER, CAIRN_OIDC_CLIENT_ID, CAIRN_OIDC_CLIENT_SECRET].map(
      (text) => text?.trim(),
    );
    if (!issuer && !clientId && !clientSecret) return undefined;
    if (!issuer || !clientId || !clientSecret)
      throw misconfigured("CAIRN_OIDC_ISSUER, CAIRN_OIDC_CLIENT_ID and CAIRN_OIDC_CLIENT_SECRET must be set together");
    if (!this.mayFetchKeysFrom(issuer))
      throw misconfigured(`CAIRN_OIDC_ISSUER is ${quote(issuer)}, but must be an https URL`);
    return { issuer, clientId, clientSecret };
  }

  mayFetchKeysFrom(address: string): boolean {
    const url = URL.parse(address);
    return (
      url?.protocol === "https:" ||
      (url?.protocol === "http:" && this.isLocal() && LOOPBACK_HOSTS.includes(url.hostname))
    );
  }

  isLocal(): boolean {
    return Boolean(this.env.CAIRN_LOCAL);
  }

  /** Secrets are trimmed, because one piped in from a file ends in a newline. */
  secret(name: SecretName): string {
    return this.env[name]?.trim() ?? "";
  }

  requireSecrets(): void {
    const missing = (["CAIRN_ADMIN_TOKEN", "CAIRN_SIGNING_KEY"] as const).filter((name) => !this.secret(name));
    if (missing.length > 0) throw misconfigured(`${missing.join(" and ")} must be set, with \`wrangler secret put\``);
  }
}
