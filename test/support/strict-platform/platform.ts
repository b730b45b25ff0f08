// The state of the strict platform. A Worker and its objects share one isolate under Miniflare, and so this.
import { type Fault, type Limits, PAID_PLAN } from "./limits.ts";

export type Caller = "worker" | "writer" | "log" | "search" | "room" | "notifier";

export interface Report {
  /** D1 calls, by who made them. */
  calls: Record<Caller, number>;
  /** By the Worker itself, and not by its objects. */
  rowsRead: number;
  /** Calls to a writer. */
  writerCalls: number;
  bucketCalls: Record<"get" | "head" | "list" | "put" | "delete", number>;
  /** Each time that a limit bit, also where no caller heard of it. */
  refusals: string[];
  /** How often the fault struck. */
  faults: number;
}

export interface Conditions extends Partial<Limits> {
  fault?: Fault;
}

function emptyReport(): Report {
  const calls = { worker: 0, writer: 0, log: 0, search: 0, room: 0, notifier: 0 };
  return {
    calls,
    rowsRead: 0,
    writerCalls: 0,
    bucketCalls: { get: 0, head: 0, list: 0, put: 0, delete: 0 },
    refusals: [],
    faults: 0,
  };
}

class Platform {
  limits: Limits = PAID_PLAN;
  fault: Fault | undefined;
  report: Report = emptyReport();

  /** Gives what happened since the last time. Limits that are left out go back to the paid plan's. */
  reset({ fault, ...limits }: Conditions): Report {
    const { report } = this;
    [this.limits, this.fault, this.report] = [{ ...PAID_PLAN, ...limits }, fault, emptyReport()];
    return report;
  }

  /** Throws the fault, if one is due for a call with any of these statements. */
  strike(when: Fault["when"], statements: string[]): void {
    const { fault, report } = this;
    if (fault?.when !== when || report.faults >= fault.times) return;
    if (!statements.some((text) => text.includes(fault.sql))) return;
    report.faults++;
    throw new Error(fault.message);
  }

  refuse(caller: Caller, message: string): never {
    this.report.refusals.push(`${caller}: ${message}`);
    throw new Error(message);
  }
}

export const platform = new Platform();
