// Stands in for the OAuth provider's KV namespace during one request.
//
// KV takes one write a second to a key, and may answer with a value that is a minute old. That suits clients and
// access tokens, which are written once. A grant's record changes at every exchange, so it is kept in the grant's row.

import { and, eq, isNull, sql } from "drizzle-orm";
import { type GrantRow, grants } from "../../schema/tables.ts";
import { messageOf } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";
import { addGrants, endGrant, findGrant, grantIdOf } from "./grant-rows.ts";
import { adoptRecords, expiryOf, oauthRow, type ProviderRecord, RECORD_PREFIX } from "./oauth-records.ts";
import { rotate, successorOf } from "./rotation.ts";

const KV_WRITE_INTERVAL_MS = 1100;

/** The provider's codes and tokens are `actor:id:secret`. */
export function recordKeyOf(token: string): string {
  return RECORD_PREFIX + token.split(":", 2).join(":");
}

export class ProviderStorage {
  /** Each row is read once, so that a commit can tell whether another request changed it since. */
  private readonly rows = new Map<string, GrantRow | undefined>();
  /** The record that the provider wrote. It is held here until one of the `commit` methods stores it. */
  private draft?: { key: string; text: string; record: ProviderRecord };

  constructor(private readonly workspace: Workspace) {}

  async get(key: string, options?: KVNamespaceGetOptions<"json">): Promise<unknown> {
    if (key.startsWith(RECORD_PREFIX)) {
      const row = await this.rowAt(key);
      if (row && (row.ended_at !== null || Date.parse(row.expires_at) <= Date.now())) return null;
      if (row?.record) return JSON.parse(row.record);
    }
    return this.workspace.oauthKv.get(key, options);
  }

  async put(key: string, text: string, options?: KVNamespacePutOptions): Promise<void> {
    if (key.startsWith(RECORD_PREFIX)) this.draft = { key, text, record: JSON.parse(text) };
    else await this.workspace.oauthKv.put(key, text, options);
  }

  async delete(key: string): Promise<void> {
    const { oauthKv } = this.workspace;
    if (key.startsWith(RECORD_PREFIX)) {
      await endGrant(this.workspace, await grantIdOf(key));
      return;
    }
    // A consent form can be sent, or a token revoked, within a second of its creation, and KV then answers 429.
    await oauthKv.delete(key).catch(async (error: unknown) => {
      if (!messageOf(error).includes("429")) throw error;
      await scheduler.wait(KV_WRITE_INTERVAL_MS);
      await oauthKv.delete(key);
    });
  }

  list(options?: KVNamespaceListOptions): Promise<KVNamespaceListResult<unknown>> {
    return this.workspace.oauthKv.list(options);
  }

  async commitConsent(clientName: string): Promise<void> {
    const { key, text, record } = this.written();
    // The record's time has whole seconds, which could put the grant before its token's last rotation.
    const created_at = new Date().toISOString();
    await addGrants(this.workspace, [{ ...(await oauthRow(key, record, clientName)), created_at, record: text }]);
  }

  /** The refresh token that has taken the place of `presented`, if that may still be used. */
  async successorOf(presented: string): Promise<string | undefined> {
    const row = await this.rowAt(recordKeyOf(presented));
    return row && successorOf(this.workspace, row, presented);
  }

  /**
   * Stores the exchange in which the provider made the refresh token `issued`, for a code or for `presented`.
   * Returns the token that the client must keep: another request's if that got in first, or none if the grant is over.
   */
  async commitExchange(issued: string, presented?: string): Promise<string | undefined> {
    const { key, text, record } = this.written();
    const row = await this.rowAt(key);
    if (!row) return undefined;
    const rotation = await rotate(this.workspace, row, issued, presented);
    const { meta } = await this.workspace.db
      .update(grants)
      .set({ record: text, rotation, expires_at: expiryOf(record) })
      .where(and(eq(grants.id, row.id), isNull(grants.ended_at), sql`${grants.rotation} IS ${row.rotation}`));
    if (meta.changes > 0) return issued;
    this.rows.delete(key);
    return presented && this.successorOf(presented);
  }

  /** For a refresh that was answered with a successor: the tokens stay, and only the grant's life is extended. */
  async commitReuse(): Promise<void> {
    const { key, record } = this.written();
    const extended = sql`json_set(${grants.record}, '$.expiresAt', ${record.expiresAt})`;
    await this.workspace.db
      .update(grants)
      .set({ record: extended, expires_at: expiryOf(record) })
      .where(and(eq(grants.id, await grantIdOf(key)), isNull(grants.ended_at)));
  }

  private written(): NonNullable<ProviderStorage["draft"]> {
    if (!this.draft) throw new Error("The OAuth provider wrote no record");
    return this.draft;
  }

  private async rowAt(key: string): Promise<GrantRow | undefined> {
    if (this.rows.has(key)) return this.rows.get(key);
    const id = await grantIdOf(key);
    let row = await findGrant(this.workspace, id);
    if (!row && (await this.workspace.oauthKv.get(key)) !== null) {
      await adoptRecords(this.workspace, [key]);
      row = await findGrant(this.workspace, id);
    }
    this.rows.set(key, row);
    return row;
  }
}
