import { sql } from "drizzle-orm";
import * as z from "zod";
import { RESULT_ID } from "../../schema/tables.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { CI_RESULT } from "../model/kinds/ci.ts";
import { defineInternal } from "../operation/operation.ts";
import { select } from "../platform/database.ts";
import { runChore } from "../platform/faults.ts";
import { canonicalJson, sha256Hex } from "../proof/hash.ts";
import { RESULTS_PER_SHORTLIST, readResults, selectUnlisted } from "./results.ts";

type Found = Record<"known" | "unlisted", number>;

/** Stores a result unless it is stored already. Its identity is what it says, not the delivery that brought it. */
export const ciStore = defineInternal({
  name: "ci_store",
  // The kind's rule admits only the webhooks' own actors.
  role: "auditor",
  input: CI_RESULT.extend({ url: z.string().nullable() }),
  async handler(call, { url, ...result }) {
    const result_id = await sha256Hex(canonicalJson(result));
    const { workspace } = call;
    const known = sql`EXISTS (SELECT 1 FROM ledger WHERE ${RESULT_ID} = ${result_id} AND kind = 'ci')`;
    const unlisted = sql`(SELECT count(*) FROM (${selectUnlisted(result.commit)} LIMIT ${RESULTS_PER_SHORTLIST}))`;
    let isShortlistDue = false;
    const { index } = await writeOnce(call, async (author) => {
      const [found] = await select<Found>(workspace, sql`SELECT ${known} AS known, ${unlisted} AS unlisted`);
      if (found?.known) return undefined;
      isShortlistDue = (found?.unlisted ?? 0) + 1 >= RESULTS_PER_SHORTLIST;
      const fields = { kind: "ci" as const, result_id, ...result };
      return planEntry(author, undefined, { fields, prose: url ? { url } : {}, guards: [known] });
    });
    // A read renews the shortlist, and this one spares the next reader a long list.
    if (isShortlistDue) await runChore("save_ci_shortlist", () => readResults(workspace, [result.commit]));
    return { stored: index !== null };
  },
});
