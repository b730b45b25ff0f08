import { eq } from "drizzle-orm";
import { z } from "zod";
import * as shape from "../../schema/access.ts";
import { tokens } from "../../schema/tables.ts";
import { database } from "../database.ts";
import type { Env } from "../env.ts";
import { Failure, invalidField, quote } from "../errors.ts";
import { draftEntry, LAST_INDEX } from "../ledger/commit.ts";
import { writeOnce } from "../ledger/write-once.ts";
import { ADDS, CHANGES, defineOperation, READS } from "../operation.ts";
import { randomHex, sha256Hex } from "../proof/hash.ts";
import { forgetTrustedTokens, TOKEN_PREFIX } from "./authenticate.ts";
import { ADMIN_ACTOR } from "./principal.ts";

type TokenRow = typeof tokens.$inferSelect;

function describe({ name, role, created_at, expires_at, revoked_at }: TokenRow): shape.TokenInfo {
  return { name, role, created_at, expires_at, revoked_at };
}

function findToken(env: Env, name: string): Promise<TokenRow | undefined> {
  return database(env).select().from(tokens).where(eq(tokens.name, name)).get();
}

async function getToken(env: Env, name: string): Promise<TokenRow> {
  const row = await findToken(env, name);
  if (!row) throw new Failure("ERR_NOT_FOUND", `There is no token named ${quote(name)}. GET /v1/tokens lists them.`);
  return row;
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
  async handler(call, { name, role, expires_at: expiry }) {
    const { env } = call;
    const token = TOKEN_PREFIX + randomHex(32);
    const token_hash = await sha256Hex(token);
    const expires_at = expiry === undefined ? null : new Date(expiry).toISOString();
    await writeOnce(call, async (at) => {
      if (name.toLowerCase() === ADMIN_ACTOR) throw invalidField("name", "is reserved, so choose another");
      if (expiry !== undefined && Date.parse(expiry) <= Date.now()) throw invalidField("expires_at", "is in the past");
      if (await findToken(env, name)) {
        const { code, fields } = invalidField("name", "is taken");
        throw new Failure(
          code,
          `The name ${quote(name)} is taken, and names are never reused. Choose another.`,
          fields,
          409,
        );
      }
      const fields = { name, role, token_hash, expires_at };
      return {
        draft: await draftEntry(call.principal.actor, at, { kind: "token.created", ...fields }),
        rows: [
          database(env)
            .insert(tokens)
            .values({ log_index: LAST_INDEX, created_at: at, ...fields }),
        ],
      };
    });
    const row = await getToken(env, name);
    // On a repeat the stored token is an earlier request's, and its secret is gone.
    return { ...describe(row), ...(row.token_hash === token_hash && { token }) };
  },
});

export const tokenList = defineOperation({
  name: "token_list",
  title: "List tokens",
  description: "Lists every token ever made, oldest first, without secrets.",
  role: "admin",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tokens" },
  input: z.strictObject({}),
  output: shape.tokenList,
  async handler({ env }) {
    return { tokens: (await database(env).select().from(tokens).orderBy(tokens.log_index)).map(describe) };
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
    const { env } = call;
    await writeOnce(call, async (at) => {
      if ((await getToken(env, name)).revoked_at !== null) return undefined;
      const revoked = { revoke_index: LAST_INDEX, revoked_at: at };
      return {
        draft: await draftEntry(call.principal.actor, at, { kind: "token.revoked", name }),
        rows: [database(env).update(tokens).set(revoked).where(eq(tokens.name, name))],
      };
    });
    forgetTrustedTokens();
    return describe(await getToken(env, name));
  },
});
