import type { LogView } from "../../log/log.ts";
import type { TaskSpan } from "../../log/store.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Report } from "./report.ts";

/** The most entries or records that one query goes through, where a check must look beyond its page. */
export const SCAN_ROWS = 50_000;

/** What a run pinned at its start. */
export interface Pin {
  origin: string;
  size: number;
  taskId?: string;
  task?: TaskSpan;
}

/** What every part of a verification works with. */
export interface Check {
  workspace: Workspace;
  report: Report;
  /** `macsFrom` is the first index whose MAC the current key can check. */
  pin: Pin & { macsFrom: number };
  scanRows: number;
  /** The tasks whose entries this call has counted. */
  countedTasks: Set<string>;
}

export function pinOf(view: LogView, taskId?: string): Pin {
  return { origin: view.origin, size: view.size, taskId, task: view.task };
}

export async function checkFor(workspace: Workspace, view: LogView, pin: Pin, report: Report): Promise<Check> {
  const isLogsKey = view.key === (await workspace.keys()).signer.verifierKey;
  const macsFrom = isLogsKey ? view.adoptedBelow : Number.POSITIVE_INFINITY;
  return { workspace, report, pin: { ...pin, macsFrom }, scanRows: SCAN_ROWS, countedTasks: new Set() };
}
