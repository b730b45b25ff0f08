import * as z from "zod";
import * as shape from "../../schema/log.ts";
import { witnessOption } from "../../schema/witnesses.ts";
import { readEntry, readRedactions } from "../history/lines.ts";
import { readParts, readRestarts } from "../history/parts.ts";
import { planErasure } from "../ledger/erase.ts";
import { eraseFromSearch } from "../ledger/followers.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { Failure, invalidField, unavailable } from "../model/failure.ts";
import type { EntryOf } from "../model/registry.ts";
import { CHANGES, defineOperation, READS } from "../operation/operation.ts";
import { bindsText } from "../proof/check.ts";
import { changeTask } from "../tasks/writer/client.ts";
import { streamExport } from "./export.ts";
import { deleteRedactedEvents } from "./redacted-events.ts";

const OLDER_BACKUPS =
  "This entry is older than the current log. Backups of earlier logs keep its text until you delete their folders from the bucket. `cairn backup list` shows them.";

export const ledgerExport = defineOperation({
  name: "ledger_export",
  title: "Export the history",
  description: "Streams the whole ledger as JSON Lines, ending in a signed checkpoint. Check it with `cairn verify`.",
  role: "auditor",
  isUnscoped: true,
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/export", mediaType: "application/x-ndjson" },
  input: shape.exportRange.extend(witnessOption),
  output: z.custom<ReadableStream<Uint8Array>>(),
  handler: ({ workspace, requestId }, request) => streamExport(workspace, request, requestId),
});

export const ledgerRedact = defineOperation({
  name: "ledger_redact",
  title: "Redact an entry's text",
  description:
    "Erases the text of one ledger entry, or the events of a transcript, for good, and records who did so and why. History still verifies.",
  role: "admin",
  tool: false,
  hints: CHANGES,
  rest: { method: "POST", path: "/redactions", status: 201 },
  input: shape.redact,
  output: shape.redaction,
  async handler(call, { index, reason, whole_transcript }) {
    const { workspace } = call;
    const target = await readEntry(workspace, index);
    if (!target) {
      throw new Failure("ERR_NOT_FOUND", `The ledger has no entry ${index}. Use the log_index of a record or entry.`);
    }
    if (target.kind !== "transcript") {
      if (whole_transcript)
        throw invalidField("whole_transcript", `entry ${index} (${target.kind}) is no part of a transcript`);
      if (!bindsText(target)) throw invalidField("index", `entry ${index} (${target.kind}) has no text to erase`);
    }

    if (target.kind === "transcript" && whole_transcript) {
      await changeTask(call, target.task_id, {
        type: "redactTranscript",
        input: { transcript_id: target.transcript_id, reason },
      });
    } else if (target.task_id !== undefined) {
      await changeTask(call, target.task_id, {
        type: "redact",
        input: { index, target_seq: target.task_seq as number, reason },
      });
    } else {
      await writeOnce(call, async (author) => {
        const erasure = await planErasure(workspace, index);
        return (
          erasure &&
          planEntry(author, undefined, { ...erasure, fields: { kind: "redaction", index }, prose: { reason } })
        );
      });
    }
    const [redaction] = await readRedactions(workspace, [index]);
    if (!redaction) throw unavailable("The redaction could not be read back.");
    if (target.kind === "transcript") {
      // It looks at all the transcript's parts, so that a repeat finishes what a failed call left.
      await deleteRedactedEvents(workspace, await readParts(workspace, target.task_id, target.transcript_id));
    } else {
      await eraseFromSearch(workspace, index);
    }
    const { at, actor } = JSON.parse(redaction.entry) as EntryOf<"redaction">;
    const isInOlderLogs = workspace.files && (await readRestarts(workspace)).some((restart) => restart.index > index);
    return { index, log_index: redaction.index, at, actor, ...(isInOlderLogs && { warning: OLDER_BACKUPS }) };
  },
});
