import { and, eq, exists, getTableColumns, gt, isNull, lte, or, type SQL, sql } from "drizzle-orm";
import * as shape from "../../schema/grants.ts";
import { type GrantRow, grants, tokens } from "../../schema/tables.ts";
import { writeOnce } from "../ledger/write.ts";
import { Failure, quote } from "../model/failure.ts";
import { ADMIN_ACTOR, hasRole } from "../model/roles.ts";
import { type Caller, CHANGES, defineOperation, READS } from "../operation/operation.ts";
import { cutPage, indexAfter, pageLimits } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { endGrant, findGrant, issuedUnder } from "./grant-rows.ts";
import { adoptAllRecords } from "./oauth-records.ts";

const SOONER_END = sql<string>`min(grants.expires_at, coalesce((SELECT token.expires_at FROM tokens token WHERE name = grants.actor), grants.expires_at))`;

function describe(row: GrantRow, { grantId }: Caller): shape.GrantInfo {
  const { id, kind, client_name, redirect_host, actor, role, created_at, expires_at, ended_at } = row;
  return {
    id,
    kind,
    client_name,
    redirect_host,
    actor,
    role,
    created_at,
    expires_at,
    ended_at,
    current: id === grantId,
  };
}

/** Neither the grant, nor its token, nor the key that signed it has ended. */
export async function stillWorks(workspace: Workspace): Promise<SQL | undefined> {
  const now = new Date().toISOString();
  const liveToken = workspace.db
    .select({ name: tokens.name })
    .from(tokens)
    .where(
      and(
        eq(tokens.name, grants.actor),
        isNull(tokens.revoked_at),
        or(isNull(tokens.renewed_at), lte(tokens.renewed_at, grants.created_at)),
        or(isNull(tokens.expires_at), gt(tokens.expires_at, now)),
      ),
    );
  return and(
    isNull(grants.ended_at),
    gt(grants.expires_at, now),
    or(
      and(eq(grants.actor, ADMIN_ACTOR), eq(grants.issued_under, await issuedUnder(workspace, true))),
      and(exists(liveToken), eq(grants.issued_under, await issuedUnder(workspace, false))),
    ),
  );
}

export const grantList = defineOperation({
  name: "grant_list",
  title: "List grants",
  description: "Lists the browser sign-ins and OAuth clients that still work: your own, or everyone's for an admin.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/grants" },
  input: shape.listGrants,
  output: shape.grantList,
  async handler(call, { limit, cursor }) {
    const { workspace, principal } = call;
    const actor = hasRole(principal, "admin") ? undefined : principal.actor;
    if (cursor === undefined) await adoptAllRecords(workspace.unscoped(), actor);
    const limits = pageLimits(call, limit);
    const own = actor === undefined ? undefined : eq(grants.actor, actor);
    const fetched = await workspace.db
      .select({ ...getTableColumns(grants), expires_at: SOONER_END })
      .from(grants)
      .where(and(own, gt(grants.seq, indexAfter(cursor)), await stillWorks(workspace)))
      .orderBy(grants.seq)
      .limit(limits.items + 1);
    const { items, more } = cutPage(fetched, limits);
    return {
      grants: items.map((row) => describe(row, call)),
      next_cursor: more ? `c${items.at(-1)?.seq}` : null,
      clamped_limit: limits.clamped_limit,
    };
  },
});

export const grantRevoke = defineOperation({
  name: "grant_revoke",
  title: "End a grant",
  description:
    "Ends one browser sign-in or OAuth client everywhere within 5 seconds: your own, or anyone's for an admin. Its token goes on working.",
  role: "auditor",
  tool: false,
  hints: CHANGES,
  rest: { method: "DELETE", path: "/grants/{id}" },
  input: shape.revokeGrant,
  output: shape.grantInfo,
  async handler(call, { id, idempotency_key }) {
    const { workspace, principal } = call;
    const row = await findGrant(workspace, id);
    if (!row || (row.actor !== principal.actor && !hasRole(principal, "admin"))) {
      throw new Failure("ERR_NOT_FOUND", `There is no grant ${quote(id)} that you can end. GET /v1/grants lists them.`);
    }
    // Ending twice does no harm, so the receipt is only there to refuse a key that served another write.
    if (idempotency_key)
      await writeOnce(call, async () => ({ drafts: [], result: undefined, despite: "divergence", usesReserve: true }));
    return describe((await endGrant(workspace.unscoped(), id)) ?? row, call);
  },
});
