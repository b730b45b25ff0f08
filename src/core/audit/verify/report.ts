import type { Problem, TaskVerdict, Verification } from "../../../schema/log.ts";
import type { DamagedStep, ReceiptKey } from "../../log/audit-notes.ts";
import { divergenceSentence } from "../../log/divergence.ts";
import type { Divergence } from "../../log/store.ts";
import { nextStepAfter } from "../../model/advice.ts";
import type { BrokenRule } from "../../model/replay.ts";
import { NOT_JUDGED, type Replay } from "../../model/replay.ts";

const MAX_LISTED = 50;
const MAX_MODEL_TASKS = 200;
const MAX_NAMED_RECEIPTS = 10;

/** What a verification has found so far. It travels from call to call in the cursor. */
export interface Totals {
  record_count: number;
  broken_count: number;
  redacted_count: number;
  problem_count: number;
  broken_rule_count: number;
  not_judged_count: number;
  /** It rises with each entry of a part, and falls as the events of one are checked. */
  unchecked_transcript_parts: number;
  first_bad_index?: number;
  /** `order` is the index of the first record of the broken record's task. */
  firstBroken?: { id: string; order: number };
  firstProblem?: Problem;
  wrong_key?: true;
  /** The index of the log's divergence, once that is counted. */
  divergedAt?: number;
}

export const NO_TOTALS: Totals = {
  record_count: 0,
  broken_count: 0,
  redacted_count: 0,
  problem_count: 0,
  broken_rule_count: 0,
  not_judged_count: 0,
  unchecked_transcript_parts: 0,
};

interface TaskTally {
  firstRecord: number;
  record_count: number;
  broken_count: number;
  redacted_count: number;
  firstBroken?: { id: string; index: number };
  damaged: boolean;
}

export interface RecordFinding {
  id: string;
  task_id: string;
  index: number;
  redacted?: boolean;
  /** Why the record is broken, if it is. */
  fault?: string;
}

/** Collects the findings of one call. */
export class Report {
  readonly totals: Totals;
  private readonly tasks = new Map<string, TaskTally>();
  private readonly problems: Problem[];
  private readonly brokenRecords: Problem[] = [];
  private readonly brokenRules: BrokenRule[] = [];
  private readonly seen = new Set<string>();
  private damagedAt: number | undefined;
  private readonly damagedReceipts: ReceiptKey[] = [];

  /** With `onlyTask`, damage in other tasks that it relies on is reported without a word about them. */
  constructor(
    earlier: Totals,
    private readonly onlyTask?: string,
    private readonly maxListed = MAX_LISTED,
  ) {
    this.totals = { ...NO_TOTALS, ...earlier };
    this.problems = earlier.firstProblem ? [earlier.firstProblem] : [];
  }

  record({ id, task_id, index, redacted, fault }: RecordFinding): void {
    const task = this.tally(task_id);
    task.firstRecord = Math.min(task.firstRecord, index);
    for (const counts of [task, this.totals]) {
      counts.record_count++;
      if (redacted) counts.redacted_count++;
      if (fault) counts.broken_count++;
    }
    if (!fault) return;
    if (!task.firstBroken || index < task.firstBroken.index) task.firstBroken = { id, index };
    if (this.brokenRecords.length < this.maxListed)
      this.brokenRecords.push({ index, task_id, record_id: id, message: fault });
    this.noteDamage(index);
  }

  /** Reports damage other than a broken record. */
  problem(found: Problem): void {
    const { index, task_id = this.onlyTask } = found;
    const isHidden = this.onlyTask !== undefined && task_id !== this.onlyTask;
    const problem = isHidden
      ? { index, message: `Ledger entry ${index}, which this task relies on, is damaged.` }
      : found;
    if (problem.task_id !== undefined) this.tally(problem.task_id).damaged = true;
    this.noteDamage(problem.index);
    if (this.seen.has(problem.message)) return;
    if (this.problems.length < this.maxListed) {
      this.problems.push(problem);
      this.seen.add(problem.message);
    }
    this.totals.problem_count++;
    this.totals.firstProblem ??= { ...problem, message: problem.message.slice(0, 500) };
  }

  /** Drops the `subject` and `key` that findings about rows carry. */
  allProblems(findings: (Problem & { subject?: string; key?: string })[]): void {
    for (const { subject: _subject, key: _key, ...problem } of findings) this.problem(problem);
  }

  /** Every call of a verification hears of it from the log, and only the first counts it. */
  divergence(found: Divergence): void {
    const { index, isWrongKey, earlier } = found;
    if (earlier) this.divergence(earlier);
    if (isWrongKey ? this.totals.wrong_key : this.totals.divergedAt === index) return;
    if (isWrongKey) this.totals.wrong_key = true;
    else this.totals.divergedAt = index;
    this.problem({ index, message: divergenceSentence(found) });
  }

  receipt(key: ReceiptKey, found: Problem): void {
    if (this.damagedReceipts.length < MAX_NAMED_RECEIPTS) this.damagedReceipts.push(key);
    this.problem(found);
  }

  /** A broken rule is no damage: the entry is what was signed, and nothing can repair it. */
  judged(finding: ReturnType<Replay["add"]>): void {
    if (finding === NOT_JUDGED) this.totals.not_judged_count++;
    if (!finding || finding === NOT_JUDGED) return;
    if (finding.task_id !== undefined) this.tally(finding.task_id).damaged = true;
    if (this.brokenRules.length < this.maxListed) this.brokenRules.push(finding);
    this.totals.broken_rule_count++;
    this.noteIndex(finding.index);
  }

  /** The damage that was reported since the last call. */
  takeDamage(): Pick<DamagedStep, "first_bad_index" | "receipts"> | undefined {
    const [first_bad_index, receipts] = [this.damagedAt, this.damagedReceipts.splice(0)];
    this.damagedAt = undefined;
    return first_bad_index === undefined ? undefined : { first_bad_index, receipts };
  }

  hasFindingsAbout(taskId: string): boolean {
    return this.tasks.get(taskId)?.damaged === true;
  }

  brokenTaskIds(): string[] {
    return [...this.tasks].filter(([, task]) => task.firstBroken).map(([id]) => id);
  }

  /** Offers a broken task for `first_broken_at`. `order` is its first record's index, perhaps from an earlier call. */
  rankBrokenTask(taskId: string, order: number): void {
    const { firstBroken } = this.tally(taskId);
    if (firstBroken && order < (this.totals.firstBroken?.order ?? Number.POSITIVE_INFINITY)) {
      this.totals.firstBroken = { id: firstBroken.id, order };
    }
  }

  summary(complete: boolean): Omit<Verification, "next_cursor" | "log_size"> {
    const {
      firstBroken,
      firstProblem: _first,
      divergedAt: _diverged,
      unchecked_transcript_parts,
      ...counts
    } = this.totals;
    const byIndex = (left: Problem, right: Problem): number => left.index - right.index;
    const next_step = nextStepAfter(counts);
    return {
      valid: counts.first_bad_index === undefined ? complete || null : false,
      ...counts,
      ...(firstBroken && { first_broken_at: firstBroken.id }),
      ...(unchecked_transcript_parts > 0 && { unchecked_transcript_parts }),
      ...(next_step && { next_step }),
      complete,
      problems: this.problems.toSorted(byIndex),
      broken_records: this.brokenRecords.toSorted(byIndex),
      broken_rules: this.brokenRules.toSorted(byIndex),
    };
  }

  /** `undamaged` is the verdict for a task in which this call found nothing: null if other calls might. */
  byTask(undamaged: true | null, forModel: boolean): Pick<Verification, "by_task" | "by_task_omitted"> {
    const ordered = [...this.tasks].sort(([, left], [, right]) => left.firstRecord - right.firstRecord);
    const rows = ordered.map(([task_id, task]): TaskVerdict => {
      const { record_count, broken_count, redacted_count, firstBroken } = task;
      const valid = task.damaged || firstBroken ? false : undamaged;
      return {
        task_id,
        valid,
        broken_count,
        record_count,
        redacted_count,
        ...(firstBroken && { first_broken_at: firstBroken.id }),
      };
    });
    if (!forModel) return { by_task: rows };
    const brokenFirst = rows.toSorted((left, right) => Number(right.valid === false) - Number(left.valid === false));
    const kept = new Set(brokenFirst.slice(0, MAX_MODEL_TASKS));
    return { by_task: rows.filter((row) => kept.has(row)), by_task_omitted: rows.length - kept.size };
  }

  private noteDamage(index: number): void {
    this.damagedAt = Math.min(this.damagedAt ?? index, index);
    this.noteIndex(index);
  }

  private noteIndex(index: number): void {
    this.totals.first_bad_index = Math.min(this.totals.first_bad_index ?? index, index);
  }

  private tally(taskId: string): TaskTally {
    let task = this.tasks.get(taskId);
    if (!task) {
      task = {
        firstRecord: Number.MAX_SAFE_INTEGER,
        record_count: 0,
        broken_count: 0,
        redacted_count: 0,
        damaged: false,
      };
      this.tasks.set(taskId, task);
    }
    return task;
  }
}
