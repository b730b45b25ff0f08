import type { CheckedLines } from "../audit/verify/check.ts";
import { pinLog } from "../log/client.ts";
import type { LogView } from "../log/log.ts";
import type { Workspace } from "../platform/workspace.ts";

/** What the reads of one page share: a view of the log, and the lines that they have checked against it. */
export class PageCheck {
  readonly lines: CheckedLines = new Map();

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
