import type { SQL } from "drizzle-orm";
import { eq, exists, isNotNull, sql } from "drizzle-orm";
import * as z from "zod";
import * as shape from "../../schema/access.ts";
import { type TokenRow, tokens } from "../../schema/tables.ts";
import { readChanges } from "../history/changes.ts";
import { revocationTime } from "../history/sql.ts";
import { planEntry } from "../ledger/plan.ts";
import { findRow } from "../ledger/rows.ts";
import { writeOnce } from "../ledger/write.ts";
import { refusalFor } from "../model/breach.ts";
import { invalidField } from "../model/failure.ts";
import { noSuchToken } from "../model/kinds/tokens.ts";
import { type Entry, fold } from "../model/registry.ts";
import { toUtc } from "../model/time.ts";
import { ADDS, CHANGES, defineOperation, READS } from "../operation/operation.ts";
import type { Workspace } from "../platform/workspace.ts";
import { randomHex, sha256Hex } from "../proof/hash.ts";
import { REVOKED_AT, TOKEN_ENTRY, TOKEN_PREFIX } from "./authenticate.ts";

/** A token's projects are only in its entry, where no edit of a row can widen them. */
async function readTokens({ db }: Workspace, where?: SQL): Promise<(shape.TokenInfo & { token_hash: string })[]> {
  const { name, role, created_at, expires_at, token_hash } = tokens;
  const rows = await db
    .select({
      name,
      role,
      created_at,
      expires_at,
      revoked_at: REVOKED_AT,
      token_hash,
      projects: sql<string | null>`${TOKEN_ENTRY} ->> 'projects'`,
    })
    .from(tokens)
    .where(where)
    .orderBy(tokens.log_index);
  return rows.map(({ projects, ...token }) => ({
    ...token,
    ...(projects !== null && { projects: JSON.parse(projects) }),
  }));
}

/** The token as its entries have it, which is how authentication sees it. Its row may have been edited, or have lost its entry. */
async function foldToken(workspace: Workspace, name: string): Promise<TokenRow | undefined> {
  let token: TokenRow | undefined;
  for await (const { index, entry } of readChanges(workspace, "token", [name]))
    token = fold(token, JSON.parse(entry) as Entry, { index });
  return token;
}

async function getToken(workspace: Workspace, name: string): Promise<shape.TokenInfo & { token_hash: string }> {
  const made = await foldToken(workspace, name);
  const [token] = made ? await readTokens(workspace, eq(tokens.log_index, made.log_index)) : [];
  if (!token) throw refusalFor(noSuchToken(name));
  return token;
}

function describe({ token_hash: _hash, ...info }: shape.TokenInfo & { token_hash: string }): shape.TokenInfo {
  return info;
}

export const tokenCreate = defineOperation({
  name: "token_create",
  title: "Create a token",
  description: "Creates a named token. Its secret is in this reply only: Cairn keeps a hash.",
  role: "admin",
  tool: false,
  hints: ADDS,
  rest: { method: "POST", path: "/tokens", status: 201 },
  input: shape.createToken,
  output: shape.createdToken,
  async handler(call, { name, role, expires_at: expiry, projects: named }) {
    if (named && role === "admin") throw invalidField("projects", "cannot limit an admin, who could make any token");
    const projects = named && [...new Set(named)];
    const { workspace } = call;
    const token = TOKEN_PREFIX + (call.secretSeed ? await sha256Hex(call.secretSeed) : randomHex(32));
    const token_hash = await sha256Hex(token);
    const expires_at = expiry === undefined ? null : toUtc(expiry);
    await writeOnce(call, async (author) => {
      if (expires_at !== null && Date.parse(expires_at) <= Date.now())
        throw invalidField("expires_at", "is in the past");
      return planEntry(author, await findRow(workspace, "token", name), {
        fields: { kind: "token.created", name, role, token_hash, expires_at, projects },
        guards: [exists(workspace.db.select().from(tokens).where(eq(tokens.name, name)))],
      });
    });
    const row = await getToken(workspace, name);
    // On a repeat the stored token is an earlier request's, and its secret is gone.
    return { ...describe(row), ...(row.token_hash === token_hash && { token }) };
  },
});

export const tokenList = defineOperation({
  name: "token_list",
  title: "List tokens",
  description: "Lists every token ever made, oldest first, without secrets.",
  role: "auditor",
  isUnscoped: true,
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tokens" },
  input: z.strictObject({}),
  output: shape.tokenList,
  async handler({ workspace }) {
    return { tokens: (await readTokens(workspace)).map(describe) };
  },
});

export const tokenRevoke = defineOperation({
  name: "token_revoke",
  title: "Revoke a token",
  description: "Ends a token everywhere within 5 seconds, with its OAuth grants and browser sessions.",
  role: "admin",
  tool: false,
  hints: CHANGES,
  rest: { method: "DELETE", path: "/tokens/{name}" },
  input: shape.revokeToken,
  output: shape.tokenInfo,
  async handler(call, { name }) {
    const { workspace } = call;
    await writeOnce(call, async (author) => {
      const token = await foldToken(workspace, name);
      if (token?.revoked_at) return undefined;
      return planEntry(author, token, {
        fields: { kind: "token.revoked", name },
        guards: [isNotNull(revocationTime(name))],
        // A divergence may be an intruder's work, and ending their token cannot wait for the repair.
        despite: "divergence",
        usesReserve: true,
      });
    });
    workspace.caches.trustedTokens.clear();
    return describe(await getToken(workspace, name));
  },
});
