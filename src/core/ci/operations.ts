import { sql } from "drizzle-orm";
import * as z from "zod";
import { hasResult } from "../history/sql.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { CI_RESULT } from "../model/ci/result.ts";
import { defineInternal } from "../operation/operation.ts";
import { select } from "../platform/database.ts";
import { canonicalJson, sha256Hex } from "../proof/hash.ts";

/** Stores a result unless it is stored already. Its identity is what it says, not the delivery that brought it. */
export const ciStore = defineInternal({
  name: "ci_store",
  // The kind's rule admits only the webhooks' own actors.
  role: "auditor",
  input: CI_RESULT.extend({ url: z.string().nullable() }),
  async handler(call, { url, ...result }) {
    const result_id = await sha256Hex(canonicalJson(result));
    const known = hasResult(result_id);
    const { index } = await writeOnce(call, async (author) => {
      if ((await select(call.workspace, sql`SELECT 1 WHERE ${known}`)).length > 0) return undefined;
      const fields = { kind: "ci" as const, result_id, ...result };
      return planEntry(author, undefined, { fields, prose: url ? { url } : {}, guards: [known] });
    });
    return { stored: index !== null };
  },
});
