// A double click sends the consent form twice, and the browser shows only the second answer.
// The first request inserts a row and leaves its answer there. The second waits for that answer, and gives it again.

import { eq, lt } from "drizzle-orm";
import { consents } from "../../schema/tables.ts";
import { Failure } from "../model/failure.ts";
import type { Workspace } from "../platform/workspace.ts";
import { decryptForRow, encryptForRow } from "./encryption.ts";
import { findGrant, grantIdOf } from "./grant-rows.ts";
import { recordKeyOf } from "./provider-storage.ts";

const REMEMBERED_MS = 60_000;
const LOOK_EVERY_MS = 250;
const LOOKS_FOR_ANSWER = 20;
const LOOKS_FOR_CLIENT = 4;

interface ConsentAnswer {
  redirectTo: string;
  /** The client has used the code in `redirectTo`. Using a code twice would end its grant. */
  isConnected: boolean;
}

async function waitFor<Value>(looks: number, look: () => Promise<Value | undefined>): Promise<Value | undefined> {
  for (let left = looks; ; left--) {
    const value = await look();
    if (value || left === 0) return value;
    await scheduler.wait(LOOK_EVERY_MS);
  }
}

async function repeatAnswer(workspace: Workspace, id: string): Promise<ConsentAnswer> {
  const redirectTo = await waitFor(LOOKS_FOR_ANSWER, async () => {
    const row = await workspace.db.select().from(consents).where(eq(consents.id, id)).get();
    if (row) return decryptForRow<string>(workspace, id, row.answer);
    throw new Failure("INVALID_PARAMS", "This request has lapsed. Start again from your client.");
  });
  if (!redirectTo) throw new Failure("ERR_UNAVAILABLE", "The first answer was lost. Start again from your client.");
  const code = new URL(redirectTo).searchParams.get("code");
  if (code === null) return { redirectTo, isConnected: false };
  // The first answer may have reached the client, which then takes a moment to use it.
  const grantId = await grantIdOf(recordKeyOf(code));
  const exchanged = await waitFor(LOOKS_FOR_CLIENT, async () => (await findGrant(workspace, grantId))?.rotation);
  return { redirectTo, isConnected: Boolean(exchanged) };
}

/** Runs `decide`, which returns where the browser goes next, once for each `form`. */
export async function decideOnce(
  workspace: Workspace,
  form: string,
  decide: () => Promise<string>,
): Promise<ConsentAnswer> {
  const { db } = workspace;
  const id = await grantIdOf(`consent:${form}`);
  const expires_at = new Date(Date.now() + REMEMBERED_MS).toISOString();
  const [, inserted] = await db.batch([
    db.delete(consents).where(lt(consents.expires_at, new Date().toISOString())),
    db.insert(consents).values({ id, expires_at }).onConflictDoNothing(),
  ]);
  if (inserted.meta.changes === 0) return repeatAnswer(workspace, id);
  const redirectTo = await decide().catch(async (error: unknown) => {
    await db.delete(consents).where(eq(consents.id, id));
    throw error;
  });
  await db
    .update(consents)
    .set({ answer: await encryptForRow(workspace, id, redirectTo) })
    .where(eq(consents.id, id));
  return { redirectTo, isConnected: false };
}
