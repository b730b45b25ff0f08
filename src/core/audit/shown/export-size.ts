import { fitInMemory, indexRange } from "../../ledger/read.ts";
import { pinSoundLog } from "../../log/client.ts";
import type { Workspace } from "../../platform/workspace.ts";

/** Whether the export's budget covers all of its pages. */
export async function fitsOneRequest(workspace: Workspace): Promise<boolean> {
  const { size } = await pinSoundLog(workspace);
  for (let next = 0, queries = 0; next < size; ) {
    if (queries >= workspace.settings.exportBudget()) return false;
    const fitted = await fitInMemory(workspace, indexRange(next, size));
    next += fitted.indexes.length;
    queries += fitted.queries + 2;
  }
  return true;
}
