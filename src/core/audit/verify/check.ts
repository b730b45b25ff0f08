import type { IndexRange, StoredRow } from "../../history/storage.ts";
import { SCAN_ROWS } from "../../history/storage.ts";
import type { Position } from "../../log/audit-notes.ts";
import { INDEXES_TAKEN } from "../../log/divergence.ts";
import type { LogView } from "../../log/log.ts";
import type { TaskSpan } from "../../log/store.ts";
import type { Entry } from "../../model/registry.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Report } from "./report.ts";

/** How far the log had come when a verification began. Nothing later is checked, so a concurrent write is not taken for damage. */
export interface Pin {
  origin: string;
  size: number;
  taskId?: string;
  task?: TaskSpan;
}

export interface ReadLine extends Omit<StoredRow, "entry"> {
  entry: Partial<Entry>;
  /** A "stand-in" was written by this service at the index of a signed entry that is gone. A "foreign" entry is neither. */
  origin: "signed" | "stand-in" | "foreign";
  hasChangedMac: boolean;
}

export interface CheckedLine extends ReadLine {
  /** The task that damage to the entry is reported under. */
  taskId: string | undefined;
  isRedacted: boolean;
  /** What is wrong with the entry, and with the record at its index. */
  fault?: string;
  recordFault?: string;
}

/** By index. Only a damaged table has more than one line at an index. */
export type CheckedLines = Map<number, CheckedLine[]>;

/** What every part of a verification works with. */
export interface Check {
  workspace: Workspace;
  report: Report;
  /** `macsFrom` is the first index whose MAC the current key can check. From `takenFrom`, later writes stand where signed entries were. */
  pin: Pin & { macsFrom: number; adoptedBelow: number; takenFrom?: number };
  /** Where the end of the ledger was cut off, once that has been looked up. */
  cuts?: IndexRange[];
  scanRows: number;
  /** The tasks whose entries this call has counted. */
  countedTasks: Set<string>;
  /** What a web page has checked already, by index. A task's page verifies only once it has found the task's row sound. */
  checkedByPage?: CheckedLines;
}

export interface Step {
  next?: Position;
  divergedAt?: number;
}

export function pinOf(view: LogView, taskId?: string): Pin {
  return { origin: view.origin, size: view.size, taskId, task: view.task };
}

export async function checkFor(workspace: Workspace, view: LogView, pin: Pin, report: Report): Promise<Check> {
  const isLogsKey = view.key === (await workspace.keys()).signer.verifierKey;
  const macsFrom = isLogsKey ? view.adoptedBelow : Number.POSITIVE_INFINITY;
  const { adoptedBelow, divergence } = view;
  const takenFrom = divergence?.cause === INDEXES_TAKEN ? divergence.index : undefined;
  return {
    workspace,
    report,
    pin: { ...pin, macsFrom, adoptedBelow, takenFrom },
    scanRows: SCAN_ROWS,
    countedTasks: new Set(),
  };
}

/** The first page, and one with no `next`, are open-ended, so that no row can hide outside the ledger. */
export function rangeOfPage(from: number, next: number | undefined): IndexRange {
  return { from: from === 0 ? -Number.MAX_VALUE : from, below: next ?? Number.MAX_VALUE };
}
