import { eq, or } from "drizzle-orm";
import * as z from "zod";
import * as shape from "../../schema/access.ts";
import { warned } from "../../schema/fields.ts";
import { tokens } from "../../schema/tables.ts";
import { foldChanges } from "../history/changes.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { refusalFor } from "../model/breach.ts";
import { invalidField } from "../model/failure.ts";
import { noSuchToken } from "../model/kinds/tokens.ts";
import { ADDS, type Call, CHANGES, defineOperation, READS } from "../operation/operation.ts";
import type { Workspace } from "../platform/workspace.ts";
import { withWarnings } from "../projects/known-names.ts";
import { randomHex, sha256Hex } from "../proof/hash.ts";
import { findAccount } from "./accounts.ts";
import { TOKEN_PREFIX } from "./authenticate.ts";
import { heldBy } from "./reach.ts";
import { describeToken, isOwnedBy, type ListedToken, listTokens } from "./token-list.ts";
import { planRevocation, planToken, tokenChanged } from "./token-writes.ts";

async function getToken(workspace: Workspace, name: string): Promise<ListedToken> {
  const folded = await foldChanges(workspace, "token", name);
  const [token] = folded ? await listTokens(workspace, eq(tokens.log_index, folded.log_index)) : [];
  if (!token) throw refusalFor(noSuchToken(name));
  return token;
}

/** An invitation's code is the same digits without the prefix, so it is no bearer. */
async function newSecrets({ secretSeed }: Call): Promise<{ code: string; token: string }> {
  const code = secretSeed ? await sha256Hex(secretSeed) : randomHex(32);
  return { code, token: TOKEN_PREFIX + code };
}

/** On a repeat the stored hash is an earlier request's, whose secret is gone. */
async function withSecret(
  call: Call,
  name: string,
  { code, token }: { code: string; token: string },
): Promise<shape.CreatedToken> {
  const stored = await getToken(call.workspace, name);
  const invite_url = `${call.origin}/ui/invitation?${new URLSearchParams({ name, code })}`;
  return {
    ...describeToken(stored),
    ...(stored.token_hash === (await sha256Hex(token)) && { token }),
    ...(stored.token_hash === (await sha256Hex(code)) && { invite_url }),
  };
}

export const tokenCreate = defineOperation({
  name: "token_create",
  title: "Create a token",
  description:
    "Creates a named token, invites a person, or lets in a job. A secret or link is in this reply only: Cairn keeps a hash. A person can make agents' and auditors' tokens of their own.",
  role: "admin",
  isOpenToPeople: true,
  tool: false,
  hints: ADDS,
  rest: { method: "POST", path: "/tokens", status: 201 },
  input: shape.createToken,
  output: shape.createdToken.extend(warned),
  async handler(call, input) {
    if (input.projects && input.role === "admin")
      throw invalidField("projects", "cannot limit an admin, who could make any token");
    const secrets = await newSecrets(call);
    const hash = input.identity ? randomHex(32) : await sha256Hex(input.invite ? secrets.code : secrets.token);
    return withWarnings(call, { project: input.projects ?? [] }, async () => {
      await writeOnce(call, (author) => planToken(author, input, hash));
      return withSecret(call, input.name, secrets);
    });
  },
});

export const tokenRotate = defineOperation({
  name: "token_rotate",
  title: "Rotate a token",
  description:
    "Gives a token a new secret, or a person a new invitation. The old one ends within 5 seconds, with its sign-ins and OAuth clients. For an admin, or the token's owner.",
  role: "admin",
  isOpenToPeople: true,
  tool: false,
  hints: { ...CHANGES, idempotentHint: false },
  rest: { method: "POST", path: "/tokens/{name}/rotate" },
  input: shape.nameToken,
  output: shape.createdToken,
  async handler(call, { name }) {
    const [workspace, secrets] = [call.workspace.unscoped(), await newSecrets(call)];
    await writeOnce(call, async (author) => {
      const stored = await findAccount(workspace, name);
      const invite = stored?.holder === "person" || undefined;
      const token_hash = await sha256Hex(invite ? secrets.code : secrets.token);
      return planEntry({ ...author, workspace }, stored, {
        fields: { kind: "token.rotated", name, token_hash, invite },
        guards: stored ? [tokenChanged(stored)] : [],
      });
    });
    workspace.caches.trustedTokens.clear();
    return withSecret(call, name, secrets);
  },
});

export const tokenList = defineOperation({
  name: "token_list",
  title: "List tokens",
  description:
    "Lists every token ever made, oldest first, without secrets. A person who is limited to projects gets their own.",
  role: "auditor",
  isUnscoped: true,
  isOpenToPeople: true,
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tokens" },
  input: z.strictObject({}),
  output: shape.tokenList,
  async handler({ workspace, principal: { actor, projects } }) {
    const isShown = projects ? or(eq(tokens.name, actor), isOwnedBy(actor)) : undefined;
    return { tokens: (await listTokens(workspace, isShown)).map(describeToken) };
  },
});

export const tokenRevoke = defineOperation({
  name: "token_revoke",
  title: "Revoke a token",
  description:
    "Ends a token everywhere within 5 seconds, with its OAuth grants, its browser sessions and the tokens that it owns. Their claims run on until they lapse or are released. For an admin, or the token's owner.",
  role: "admin",
  isOpenToPeople: true,
  tool: false,
  hints: CHANGES,
  rest: { method: "DELETE", path: "/tokens/{name}" },
  input: shape.nameToken,
  output: shape.revokedToken,
  async handler(call, { name }) {
    const { workspace } = call;
    await writeOnce(call, (author) => planRevocation(author, name));
    workspace.caches.trustedTokens.clear();
    const [stored, owned] = await Promise.all([getToken(workspace, name), listTokens(workspace, isOwnedBy(name))]);
    const owned_tokens = owned.map((each) => each.name);
    const held_tasks = (await heldBy(workspace, [name, ...owned_tokens])).map(({ id, actor }) => ({ id, actor }));
    return { ...describeToken(stored), owned_tokens, held_tasks };
  },
});
