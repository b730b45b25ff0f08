// The entry just before a page names the newest rules that the ledger had then. It may be any task's.

import { sql } from "drizzle-orm";
import { parseEntry } from "../../ledger/read.ts";
import { askLog } from "../../log/client.ts";
import { RULES, rulesOf } from "../../model/kind.ts";
import type { Entry } from "../../model/registry.ts";
import type { Replay } from "../../model/replay.ts";
import { NOTHING_TO_READ, type Reading } from "../../platform/reading.ts";
import type { Check } from "./check.ts";

export interface Placed {
  index: number;
  entry: Partial<Entry>;
}

/** Tells `replay` of those rules where they bear on a verdict, and then only from the entry that the log signed. */
export function rulesBefore({ workspace, report, pin }: Check, page: Placed[], replay: Replay): Reading {
  const index = (page[0]?.index ?? 0) - 1;
  if (index < 0) return NOTHING_TO_READ;
  const oldest = page.reduce((least, { entry }) => Math.min(least, rulesOf(entry)), RULES);
  return {
    queries: [sql`SELECT entry FROM ledger WHERE idx = ${index}`],
    async finish([rows]) {
      const [{ entry } = { entry: "" }] = rows as { entry: string }[];
      const rules = rulesOf(parseEntry(entry));
      if (oldest === RULES && rules === RULES) return;
      const [isSigned] = await askLog(workspace, (log) => log.holds([{ index, entry }]));
      if (isSigned) return replay.note(index, { rules });
      // A run over the workspace reports the entry on its own page, and this release knows no rules past its own.
      if (pin.taskId === undefined || oldest === RULES) return;
      const message = `Ledger entry ${index} is missing or was changed, so the rules in force after it are unknown.`;
      report.problem({ index, message });
    },
  };
}
