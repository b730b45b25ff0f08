import { pinLog } from "../../log/client.ts";
import type { LogView } from "../../log/log.ts";
import type { Workspace } from "../../platform/workspace.ts";

/** What the reads of one operation share. A pin is a trip to the log and another to D1, so they share that too. */
export class Reader {
  constructor(
    readonly workspace: Workspace,
    private pinned?: Promise<LogView>,
  ) {}

  /** A view that holds `index`, unless the log refuses that entry. Only a write since the last pin costs another. */
  async logCovering(index: number): Promise<LogView> {
    const view = this.pinned && (await this.pinned);
    if (view && index < view.size) return view;
    this.pinned = pinLog(this.workspace);
    return this.pinned;
  }
}
