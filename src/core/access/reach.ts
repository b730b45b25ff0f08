// What hangs on a token: the tokens that it owns, and their sign-ins, clients and claims.

import { and, eq, gt, or, sql } from "drizzle-orm";
import * as z from "zod";
import type { TokenInfo } from "../../schema/access.ts";
import { type GrantRow, grants, tasks, tokens } from "../../schema/tables.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { enforce, refusalFor } from "../model/breach.ts";
import { noSuchToken } from "../model/kinds/tokens.ts";
import { needsAdminOrOwner } from "../model/ownership.ts";
import { revisionOf } from "../model/revision.ts";
import { defineInternal } from "../operation/operation.ts";
import { among } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { stillWorks } from "./grant-operations.ts";
import { describeToken, isOwnedBy, listTokens } from "./token-list.ts";

export interface Reach {
  token: TokenInfo;
  owned: TokenInfo[];
  grants: Pick<GrantRow, "actor" | "kind" | "client_name">[];
  held: { id: string; actor: string; revision: number }[];
}

/** The first of the tasks on which one of these has a running claim. */
export async function heldBy({ db }: Workspace, actors: string[]): Promise<Reach["held"]> {
  const rows = await db
    .select({ id: tasks.id, actor: sql<string>`claim_actor`, revision: tasks.revision, task_seq: tasks.task_seq })
    .from(tasks)
    .where(and(among(tasks.claim_actor, actors), gt(tasks.claim_expires_at, new Date().toISOString())))
    .limit(LIMITS.pageItems);
  return rows.map((row) => ({ id: row.id, actor: row.actor, revision: revisionOf(row) }));
}

export const pageTokenReach = defineInternal({
  name: "page_token_reach",
  role: "admin",
  isOpenToPeople: true,
  input: z.strictObject({ name: z.string() }),
  async handler({ workspace, principal }, { name }): Promise<Reach> {
    const found = await listTokens(workspace, or(eq(tokens.name, name), isOwnedBy(name)));
    const token = found.find((each) => each.name === name);
    enforce(needsAdminOrOwner(principal, token, "Managing a token"));
    if (!token) throw refusalFor(noSuchToken(name));
    const [actors, whole] = [found.map((each) => each.name), workspace.unscoped()];
    return {
      token: describeToken(token),
      owned: found.filter((each) => each !== token).map(describeToken),
      grants: await whole.db
        .select({ actor: grants.actor, kind: grants.kind, client_name: grants.client_name })
        .from(grants)
        .where(and(among(grants.actor, actors), await stillWorks(whole))),
      held: await heldBy(workspace, actors),
    };
  },
});
