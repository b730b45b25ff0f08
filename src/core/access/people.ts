// How a person comes in: once by an invitation, and from then on by their provider or a secret.

import { and, eq, exists, gt, isNull, or, type SQL } from "drizzle-orm";
import { tokens } from "../../schema/tables.ts";
import { planEntry } from "../ledger/plan.ts";
import { internalReceipt } from "../ledger/receipts.ts";
import { writeOnce } from "../ledger/write.ts";
import { Failure } from "../model/failure.ts";
import { invitationEnd } from "../model/kinds/tokens.ts";
import { mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { canonicalJson, randomHex, sha256Hex } from "../proof/hash.ts";
import { type Account, endOf, findAccount, readAccounts } from "./accounts.ts";
import { type Identity, identityOf, TOKEN_PREFIX } from "./authenticate.ts";
import type { Vouched } from "./oidc/sign-in.ts";
import { tokenChanged } from "./token-writes.ts";

export interface Invitation {
  name: string;
  code: string;
}

const refusal = (message: string): Failure => new Failure("ERR_UNAUTHORIZED", message);

function subjectHash({ issuer, subject }: Vouched): Promise<string> {
  return sha256Hex(canonicalJson({ issuer, subject }));
}

async function findPerson(workspace: Workspace, name: string): Promise<Account | undefined> {
  const account = await findAccount(workspace, name);
  return account?.holder === "person" ? account : undefined;
}

async function requireOpen(account: Account | undefined, code: string): Promise<Account> {
  const hash = await sha256Hex(code);
  // A person's secret has a hash in the same list.
  if (!account?.hashes.includes(hash) || code.startsWith(TOKEN_PREFIX))
    throw refusal("This invitation is unknown. Check that you copied the whole link.");
  const [end, { name, invited_at }] = [endOf(account), account];
  if (end) throw refusal(`The access of ${name} ${end}, so this invitation has ended.`);
  if (invited_at === null)
    throw refusal("This invitation was used already. If that was not you, tell an admin at once.");
  if (account.token_hash !== hash) throw refusal("This invitation was replaced by a newer one.");
  if (Date.parse(invitationEnd(invited_at)) <= Date.now())
    throw refusal("This invitation is over a week old. Ask an admin for a new one.");
  return account;
}

/** Throws unless it can be used. It changes nothing, since a chat's preview opens the link too. */
export async function readInvitation(workspace: Workspace, { name, code }: Invitation): Promise<Account> {
  return requireOpen(await findPerson(workspace, name), code);
}

async function findBound(workspace: Workspace, hash: string): Promise<Account[]> {
  return (await readAccounts(workspace, eq(tokens.subject_hash, hash))).filter(
    ({ subject_hash }) => subject_hash === hash,
  );
}

async function requireUnbound(workspace: Workspace, hash: string, now: string): Promise<SQL> {
  const other = (await findBound(workspace, hash)).find((account) => !endOf(account));
  if (other)
    throw refusal(
      `That account at the provider is already bound to ${other.name}. Sign in as ${other.name}, or use another account.`,
    );
  const isLive = and(isNull(tokens.revoked_at), or(isNull(tokens.expires_at), gt(tokens.expires_at, now)));
  return exists(
    workspace.db
      .select()
      .from(tokens)
      .where(and(eq(tokens.subject_hash, hash), isLive)),
  );
}

async function accept(
  workspace: Workspace,
  { name, code }: Invitation,
  token_hash: string,
  vouched?: Vouched,
): Promise<Identity> {
  const binding = vouched && { issuer: vouched.issuer, subject_hash: await subjectHash(vouched) };
  const sender = { workspace, principal: { actor: name, role: "auditor" as const }, receipt: internalReceipt() };
  await writeOnce(sender, async (author) => {
    const found = await findPerson(workspace, name);
    // A double click sends the same acceptance twice.
    if (found?.token_hash === token_hash && !endOf(found)) return undefined;
    const account = await requireOpen(found, code);
    return planEntry(author, account, {
      fields: { kind: "token.accepted", name, token_hash, ...binding },
      prose: vouched && { subject: vouched.subject, email: vouched.email },
      guards: [
        tokenChanged(account),
        ...(binding ? [await requireUnbound(workspace, binding.subject_hash, author.at)] : []),
      ],
    });
  });
  const account = await findPerson(workspace, name);
  if (account?.token_hash !== token_hash) throw refusal("This invitation was replaced by a newer one.");
  return identityOf(account);
}

/** Where there is no provider. `formNonce` is the same for each sending of one form, and so is the secret. */
export async function acceptWithSecret(
  workspace: Workspace,
  invitation: Invitation,
  formNonce: string,
): Promise<{ identity: Identity; token: string }> {
  const seed = await mac(await workspace.keys(), "form", `invitation ${invitation.code} ${formNonce}`);
  const token = TOKEN_PREFIX + (await sha256Hex(seed));
  return { token, identity: await accept(workspace, invitation, await sha256Hex(token)) };
}

/** The person whom the provider's subject is bound to, or is bound to now by their invitation. */
export async function identifyVouched(
  workspace: Workspace,
  vouched: Vouched,
  invitation?: Invitation,
): Promise<Identity> {
  if (invitation) return accept(workspace, invitation, randomHex(32), vouched);
  const bound = await findBound(workspace, await subjectHash(vouched));
  const account = bound.find((each) => !endOf(each)) ?? bound.at(-1);
  if (!account)
    throw refusal(
      "That account at the provider is bound to nobody here. Ask an admin for an invitation, and open its link.",
    );
  const end = endOf(account);
  if (end) throw refusal(`The access of ${account.name} ${end}.`);
  return identityOf(account);
}
