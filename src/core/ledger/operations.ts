import { z } from "zod";
import type { EntryOf } from "../../schema/entries.ts";
import * as shape from "../../schema/log.ts";
import { Failure, invalidField, unavailable } from "../errors.ts";
import { CHANGES, defineOperation, READS } from "../operation.ts";
import { bindsText } from "../proof/line.ts";
import { changeTask } from "../tasks/client.ts";
import { draftEntry } from "./commit.ts";
import { findRedaction, planErasure } from "./erase.ts";
import { streamExport } from "./export.ts";
import { readEntry } from "./read.ts";
import { writeOnce } from "./write-once.ts";

export const ledgerExport = defineOperation({
  name: "ledger_export",
  title: "Export the history",
  description: "Streams the whole ledger as JSON Lines, ending in a signed checkpoint. Check it with `cairn verify`.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/export", mediaType: "application/x-ndjson" },
  input: shape.exportRange,
  output: z.custom<ReadableStream<Uint8Array>>(),
  handler: ({ env, requestId }, { from = 0 }) => streamExport(env, from, requestId),
});

export const ledgerRedact = defineOperation({
  name: "ledger_redact",
  title: "Redact an entry's text",
  description: "Erases the text of one ledger entry for good, and records who did so and why. History still verifies.",
  role: "admin",
  tool: false,
  hints: CHANGES,
  rest: { method: "POST", path: "/redactions", status: 201 },
  input: shape.redact,
  output: shape.redaction,
  async handler(call, { index, reason }) {
    const { env, principal } = call;
    const target = await readEntry(env, index);
    if (!target) {
      throw new Failure("ERR_NOT_FOUND", `The ledger has no entry ${index}. Use the log_index of a record or entry.`);
    }
    if (!bindsText(target)) throw invalidField("index", `entry ${index} (${target.kind}) has no text to erase`);

    if (target.task_id !== undefined) {
      await changeTask(call, target.task_id, { type: "redact", index, target_seq: target.task_seq, reason });
    } else {
      await writeOnce(call, async (at) => {
        const erasure = await planErasure(env, index);
        return (
          erasure && {
            ...erasure,
            draft: await draftEntry(principal.actor, at, { kind: "redaction", index }, { reason }),
          }
        );
      });
    }
    const redaction = await findRedaction(env, index);
    if (!redaction) throw unavailable("The redaction could not be read back.");
    const { at, actor } = JSON.parse(redaction.entry) as EntryOf<"redaction">;
    return { index, log_index: redaction.idx, at, actor };
  },
});
