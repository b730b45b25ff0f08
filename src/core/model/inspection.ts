import type { Location } from "../proof/damage.ts";
import type { JsonObject } from "../proof/json.ts";
import type { Line } from "../proof/line.ts";
import type { Inspector } from "../proof/verify-export.ts";
import { requireEnoughToJudge } from "./incomplete.ts";
import type { BrokenRule } from "./replay.ts";
import { NOT_JUDGED, namesLaterRules, Replay } from "./replay.ts";
import { UnsignedFields } from "./unsigned.ts";

const MAX_LISTED = 1000;

/** What a verifier reports beside the bytes. A field is absent where there is nothing to say. */
export interface Inspected {
  broken_rule_count?: number;
  broken_rules?: BrokenRule[];
  not_judged_count?: number;
  /** Those of them that name later rules. Such an entry takes effect, so even a DONE may be unearned. */
  later_rules_count?: number;
  unsigned_fields?: string[];
  /** Those whose events the file leaves out. */
  unchecked_transcript_parts?: number;
}

/** Replays the rules over a file's entries, and watches for fields that nothing signs. */
export class Inspection implements Inspector {
  private replay = new Replay();
  private laterRules = 0;
  private notJudged = 0;
  private brokenCount = 0;
  private uncheckedParts = 0;
  private readonly broken: BrokenRule[] = [];
  private readonly unsigned = new UnsignedFields();

  fields(value: JsonObject, known: readonly string[], location?: Location): void {
    this.unsigned.check(value, known, location);
  }

  entry(line: Line): void {
    this.judge(line);
  }

  /**
   * Judges the lines of a task's proof. Related entries are folded but not judged, since the proof lacks what they rely on.
   * Throws where a verdict hangs on an entry that the proof lacks.
   */
  oneTask(lines: Line[]): Replay {
    this.replay = new Replay({ seesOneTask: true });
    const entries = new Map(lines.map(({ location, entry }) => [location.index, entry]));
    for (const line of lines) {
      if (line.entry.task_id === undefined) this.replay.note(line.location.index, line.entry);
      else {
        const finding = this.judge(line);
        if (finding !== NOT_JUDGED) requireEnoughToJudge(line, finding, entries);
      }
    }
    return this.replay;
  }

  result(): Inspected {
    const { brokenCount: count, broken: listed, notJudged } = this;
    const { found } = this.unsigned;
    return {
      ...(count > 0 && { broken_rule_count: count, broken_rules: listed }),
      ...(notJudged > 0 && { not_judged_count: notJudged }),
      ...(this.laterRules > 0 && { later_rules_count: this.laterRules }),
      ...(found.length > 0 && { unsigned_fields: found }),
      ...(this.uncheckedParts > 0 && { unchecked_transcript_parts: this.uncheckedParts }),
    };
  }

  private judge({ entry, location, eventsLeftOut }: Line): ReturnType<Replay["add"]> {
    if (eventsLeftOut) this.uncheckedParts++;
    if (namesLaterRules(entry)) this.laterRules++;
    const finding = this.replay.add(location.index, entry);
    if (finding === NOT_JUDGED) this.notJudged++;
    else if (finding && this.brokenCount++ < MAX_LISTED) this.broken.push(finding);
    return finding;
  }
}
