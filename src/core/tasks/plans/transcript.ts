// Plans a transcript's part. Its object is stored once the part is known to be allowed, and before the entry that binds it.

import { eq } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { tasks } from "../../../schema/tables.ts";
import { deleteEvents, fetchEvents, storeEvents } from "../../history/event-files.ts";
import { parseDetail } from "../../history/lines.ts";
import { storedPart } from "../../history/parts.ts";
import { likelyChainTipOf } from "../../history/sql.ts";
import type { Planned } from "../../ledger/plan.ts";
import { planEntry } from "../../ledger/plan.ts";
import { TASK_COLUMNS } from "../../ledger/rows.ts";
import type { Attempt } from "../../ledger/write.ts";
import { Failure, quote } from "../../model/failure.ts";
import type { EntryFields } from "../../model/registry.ts";
import { taskNotFound } from "../../model/task.ts";
import type { PartEntry, PlacedPart } from "../../model/transcript.ts";
import { isTransient } from "../../platform/faults.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { canonicalJson } from "../../proof/hash.ts";
import type { TaskWrite } from "./context.ts";
import type { Head } from "./heads.ts";
import { headColumns } from "./heads.ts";

export type PartFields = Omit<EntryFields<"transcript">, "kind" | "task_id" | "task_seq">;

export interface PartWrite extends TaskWrite {
  fields: PartFields;
  /** The bytes of the object. */
  text: string;
}

function withoutSalt(text: string | null): string {
  return JSON.stringify(parseDetail(text)?.events ?? null);
}

/** The salt follows from the content and the signing key, so after a change of key only the object can tell. */
async function isRepeat(workspace: Workspace, stored: PlacedPart, { fields, text }: PartWrite): Promise<boolean> {
  const totalsOf = ({ program, usage, commits }: PartFields): string => canonicalJson({ program, usage, commits });
  if (totalsOf(stored) !== totalsOf(fields)) return false;
  if (stored.events_hash === fields.events_hash) return true;
  return withoutSalt(await fetchEvents(workspace, stored.events_hash)) === withoutSalt(text);
}

/** One request's way through any number of tries. */
export class PartPlanner {
  /** Where the part was, if it had been stored before. */
  earlierIndex: number | undefined;
  private object: "unsent" | "perhaps stored" | "stored" = "unsent";

  constructor(
    private readonly workspace: Workspace,
    private readonly write: PartWrite,
  ) {}

  /** Throws a Failure to refuse. */
  async plan({ at }: Attempt): Promise<Planned<{ head: Head }> | undefined> {
    const { workspace, write } = this;
    const { taskId, principal, fields } = write;
    const { transcript_id, part } = fields;
    const found = await this.read();
    if (!found) throw taskNotFound(taskId);
    const { task, nextSeq, tip, same, any } = found;
    const owners = new Map(any === null ? [] : [[transcript_id, (JSON.parse(any) as PartEntry).actor]]);
    const plan = await planEntry({ workspace, principal, at }, task, {
      fields: { kind: "transcript", task_id: taskId, task_seq: nextSeq, ...fields },
      facts: { trail: { transcriptOwners: owners } },
    });
    if (same !== null) {
      const stored: PlacedPart = JSON.parse(same);
      this.earlierIndex = stored.log_index;
      if (await isRepeat(workspace, stored, write)) return undefined;
      const message = `Part ${part} of transcript ${quote(transcript_id)} is stored already, with other content. Give new content a new part number.`;
      throw new Failure("ERR_CONFLICT", message, { task_id: taskId, log_index: stored.log_index });
    }
    if (this.object !== "stored") {
      this.object = "perhaps stored";
      await storeEvents(workspace, fields.events_hash, write.text);
      this.object = "stored";
    }
    return { ...plan, result: { head: { nextSeq: nextSeq + 1, tip, project_id: task.project_id } } };
  }

  /** For a write that failed. After a lost connection its entry may yet appear, so the object stays for a repeat to use. */
  async discardObject(error: unknown): Promise<void> {
    if (this.object === "unsent" || isTransient(error)) return;
    const { events_hash } = this.write.fields;
    if (!(await this.read())?.same?.includes(events_hash)) await deleteEvents(this.workspace, [events_hash]);
  }

  private read(): Promise<
    (Omit<Head, "project_id"> & { task: TaskRow; same: string | null; any: string | null }) | undefined
  > {
    const { taskId, fields } = this.write;
    return this.workspace.db
      .select({
        task: TASK_COLUMNS,
        ...headColumns(taskId, likelyChainTipOf),
        same: storedPart(taskId, fields.transcript_id, fields.part).as("same"),
        any: storedPart(taskId, fields.transcript_id).as("any"),
      })
      .from(tasks)
      .where(eq(tasks.id, taskId))
      .get();
  }
}
