import { isNextInChain, isNextInTask } from "./check.ts";
import type { Location } from "./damage.ts";
import { DamageFound } from "./damage.ts";
import type { Line } from "./line.ts";
import { SEAL_ALGORITHM, SessionTree } from "./seal.ts";

export interface HistoryCounts {
  record_count: number;
  redacted_count: number;
  task_count: number;
  seal_count: number;
}

/** The rules that hold between entries. Memory grows with tasks, sessions and redactions, not with entries. */
export class LinkChecker {
  private readonly tasks = new Map<unknown, { lastSeq?: number; tip?: unknown }>();
  private readonly sessions = new Map<unknown, SessionTree | "sealed">();
  private readonly awaitingRedaction = new Map<unknown, Location>();
  private readonly counts = { record_count: 0, redacted_count: 0, seal_count: 0 };

  /** A task's proof has no entries of sessions. */
  constructor(private readonly options = { followsSessions: true }) {}

  async add(line: Line): Promise<void> {
    const { entry, location } = line;
    if (line.textMissing) this.awaitingRedaction.set(location.index, location);
    if (entry.kind === "thought" || entry.task_seq !== undefined) this.followTask(line);

    if (entry.kind === "thought") {
      this.counts.record_count++;
      if (line.textMissing) this.counts.redacted_count++;
      if (entry.session_id != null && this.options.followsSessions)
        await this.openSession(line).add(entry.hash as string);
    } else if (entry.kind === "session.started") {
      if (this.sessions.has(entry.session_id)) {
        throw new DamageFound(`session ${entry.session_id} starts twice`, location);
      }
      this.sessions.set(entry.session_id, new SessionTree());
    } else if (entry.kind === "session.sealed") {
      await this.checkSeal(line);
    } else if (entry.kind === "redaction") {
      this.awaitingRedaction.delete(entry.index);
    }
  }

  finish(): HistoryCounts {
    const [unexcused] = this.awaitingRedaction.values();
    if (unexcused) throw new DamageFound("the entry's text is missing, and no redaction names it", unexcused);
    return { ...this.counts, task_count: this.tasks.size };
  }

  private followTask({ entry, location }: Line): void {
    const task = this.tasks.get(entry.task_id) ?? {};
    if (!isNextInTask(task.lastSeq, entry.task_seq)) {
      throw new DamageFound(
        `the task's entry ${(task.lastSeq ?? -1) + 1} is due but this is its entry ${entry.task_seq}, so entries were dropped or reordered`,
        location,
      );
    }
    task.lastSeq = entry.task_seq;
    if (entry.kind === "thought") {
      if (!isNextInChain(task.tip, entry)) {
        throw new DamageFound(`record ${entry.id} does not link to the record before it`, location);
      }
      task.tip = entry.hash;
    }
    this.tasks.set(entry.task_id, task);
  }

  private openSession({ entry, location }: Line): SessionTree {
    const session = this.sessions.get(entry.session_id);
    if (session instanceof SessionTree) return session;
    const state = session ? "was already sealed" : "was never started";
    throw new DamageFound(`the entry names session ${entry.session_id}, which ${state}`, location);
  }

  private async checkSeal(line: Line): Promise<void> {
    const { entry, location } = line;
    const tree = this.openSession(line);
    if (entry.algorithm !== SEAL_ALGORITHM || !(await tree.isSealedBy(entry))) {
      throw new DamageFound(`the seal of session ${entry.session_id} does not match its records`, location);
    }
    this.sessions.set(entry.session_id, "sealed");
    this.counts.seal_count++;
  }
}
