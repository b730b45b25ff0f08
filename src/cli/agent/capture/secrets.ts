// Finds the secrets in a text.
import { lintSource } from "@secretlint/core";
import { rules } from "@secretlint/secretlint-rule-preset-recommend";

export type Range = readonly [start: number, end: number];

// With the filter rule, the words "secretlint-disable" in a tool's output would turn the scanner off.
const RULES = rules
  .filter(({ meta }) => !meta.id.endsWith("filter-comments"))
  .map((rule) => ({ id: rule.meta.id, rule }));

/** What the scanner misses. Where a pattern has a group, only that is the secret. */
const PATTERNS = [
  /\bcairn_[0-9a-f]{64}|\bwhsec_[\w+/=]{16,}|PRIVATE\+KEY\+\S+/dg,
  /claim[_-]id[\\"':= ]+([\w-]{16,})/dgi,
  /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}|\bsk-[\w-]{32,}|\b[rs]k_live_\w{16,}/dg,
  /\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]+/dg,
  /\b(?:Bearer|Authorization: Basic) +([\w.~+/=-]{16,})/dgi,
  /:\/\/[^\s:/@]*:([^\s/]+)@/dg,
  /(?:SECRET|TOKEN|PASSWORD|_KEY|secret_access_key|SecretAccessKey)\\?["']? ?[=:] ?\\?["']?([^\s"'\\$]{8,})/dg,
  // A field of JSON that a tool printed. In lower case, and without the quotes, this would match ordinary code.
  /(?:secret|token|password|api[_-]?key)\\?" ?: ?\\?"([^\s"\\$]{8,})/dgi,
  // A private key, also one that lacks its end or its start.
  /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]+-----|$)/dg,
  /-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----(?<=((?:[\w+/=]+\s+)+)-----END [A-Z ]+-----)/dg,
];

const SECRET_NAME =
  /(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?|KEY|CLAIM_ID|(^|_)(PASS|PAT|AUTH|DSN)|_PWD)(_|$)/i;
const NAMES_A_PLACE = /_(FILE|PATH|DIR|SOCK)$/i;
/** A shorter value, such as "true", would be removed from ordinary text. */
const MIN_SECRET_LENGTH = 8;

export function looksSecret(name: string, value: string): boolean {
  return value.length >= MIN_SECRET_LENGTH && SECRET_NAME.test(name) && !NAMES_A_PLACE.test(name);
}

export async function findSecrets(text: string): Promise<Range[]> {
  // An escaped line break would join its letter to the next word. This keeps every offset.
  const content = text.replace(/\\[nrt]/g, " \n");
  const source = { content, filePath: "text", contentType: "text" as const };
  const { messages } = await lintSource({ source, options: { config: { rules: RULES }, noPhysicFilePath: true } });
  // Some of the scanner's ranges end within the secret, so each is taken to the end of its word.
  const scanned = messages.map(
    ({ range: [start, end] }): Range => [start, end + content.slice(end).search(/[^\w+/=-]|$/)],
  );
  const matches = PATTERNS.flatMap((pattern) => [...content.matchAll(pattern)]);
  return [...scanned, ...matches.map(({ indices }) => indices?.at(-1) as Range)];
}
