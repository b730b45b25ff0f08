// Each grant has a row, by which it is listed and ended. Rows are in D1, because KV can be a minute behind.

import { and, eq, isNull, lt, sql } from "drizzle-orm";
import { type GrantRow, grants } from "../../schema/tables.ts";
import { ADMIN_ACTOR } from "../model/roles.ts";
import { among } from "../platform/database.ts";
import { mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { sha256Hex } from "../proof/hash.ts";
import { adminIdentity, TRUST_MS } from "./authenticate.ts";

/** A grant that an isolate has not seen for this long is dropped from its cache. */
const IDLE_MS = 30_000;

export type NewGrant = Omit<typeof grants.$inferInsert, "issued_under">;

/** From a cookie, or from the key of an OAuth record, so that the grants of release 1.0 have ids too. */
export async function grantIdOf(source: string): Promise<string> {
  return (await sha256Hex(source)).slice(0, 24);
}

/** Differs for each signing key, and for the admin's grants also for each admin token. */
export async function issuedUnder(workspace: Workspace, isAdmin: boolean): Promise<string> {
  const adminToken = isAdmin ? (await adminIdentity(workspace)).fingerprint : "";
  return mac(await workspace.keys(), "grant", `issued under:${adminToken}`);
}

/** Leaves a row that is there already as it is, so an ended grant stays ended. */
export async function addGrants(workspace: Workspace, rows: NewGrant[]): Promise<void> {
  const issuers = await Promise.all(rows.map(({ actor }) => issuedUnder(workspace, actor === ADMIN_ACTOR)));
  const [first, ...rest] = rows.map((row, position) =>
    workspace.db
      .insert(grants)
      .values({ ...row, issued_under: issuers[position] as string })
      .onConflictDoNothing(),
  );
  if (first) await workspace.db.batch([first, ...rest]);
}

export function findGrant({ db }: Workspace, id: string): Promise<GrantRow | undefined> {
  return db.select().from(grants).where(eq(grants.id, id)).get();
}

/** The row stays until it expires, or a grant of release 1.0 would get a new row and work again. */
export async function endGrant({ db, caches }: Workspace, id: string): Promise<GrantRow | undefined> {
  const [row] = await db
    .update(grants)
    .set({ ended_at: sql`coalesce(${grants.ended_at}, ${new Date().toISOString()})`, record: null, rotation: null })
    .where(eq(grants.id, id))
    .returning();
  caches.activeGrants.delete(id);
  return row;
}

/** Whether the grant has a row, and has not been ended. One query refreshes every grant in the isolate's cache. */
export async function isGrantActive({ db, caches }: Workspace, id: string): Promise<boolean> {
  const now = Date.now();
  const trusted = caches.activeGrants;
  const known = trusted.get(id);
  if (known) known.usedAt = now;
  if (known && known.until > now) return true;

  for (const [other, { usedAt }] of trusted) if (usedAt < now - IDLE_MS) trusted.delete(other);
  const active = await db
    .select({ id: grants.id })
    .from(grants)
    .where(and(among(grants.id, [id, ...trusted.keys()]), isNull(grants.ended_at)));
  for (const row of active) trusted.set(row.id, { until: now + TRUST_MS, usedAt: trusted.get(row.id)?.usedAt ?? now });
  return active.some((row) => row.id === id);
}

export async function pruneGrants({ db }: Workspace): Promise<void> {
  await db.delete(grants).where(lt(grants.expires_at, new Date().toISOString()));
}
