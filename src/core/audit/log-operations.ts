import * as z from "zod";
import * as field from "../../schema/fields.ts";
import * as shape from "../../schema/log.ts";
import { witnessOption } from "../../schema/witnesses.ts";
import { readRecordLines } from "../history/records.ts";
import { askLog, divergedFailure, pinLog, witnessedHead, witnessStatuses } from "../log/client.ts";
import { Failure, invalidField, quote } from "../model/failure.ts";
import { CHANGES, defineInternal, defineOperation, READS } from "../operation/operation.ts";
import { toFailure } from "../platform/faults.ts";
import { PROOF_HEADER } from "../proof/verify-proof.ts";
import { proveLines } from "./prove.ts";
import { restartLog } from "./restart.ts";

export const merkleProof = defineOperation({
  name: "merkle_proof",
  title: "Prove a record",
  description:
    "Returns a signed checkpoint with proof that a record, and its session's seal if any, are in the log. `cairn verify` checks it offline.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/thoughts/{record_id}/proof" },
  input: z.strictObject({ record_id: field.label, ...witnessOption }),
  output: shape.proof,
  async handler({ workspace }, { record_id, witnessed }) {
    const lines = await readRecordLines(workspace, record_id);
    // An unknown record is not worth a call to the witnesses.
    const { checkpoint, proven } = await proveLines(workspace, lines, { witnessed: witnessed && lines.length > 0 });
    const record = proven.find(({ entry }) => entry.kind === "thought" && entry.id === record_id);
    if (!record) {
      throw new Failure("ERR_NOT_FOUND", `There is no record ${quote(record_id)}. thought_record_list shows the ids.`);
    }
    const [redaction = null, ...reason_redactions] = proven.filter(({ entry }) => entry.kind === "redaction");
    return {
      ...PROOF_HEADER,
      checkpoint,
      record,
      seal: proven.find(({ entry }) => entry.kind === "session.sealed") ?? null,
      redaction,
      ...(reason_redactions.length > 0 && { reason_redactions }),
    };
  },
});

export const logKey = defineOperation({
  name: "log_key",
  title: "Get the verifier key",
  description:
    "The public key of the log, as a signed-note verifier key. Keep a copy somewhere that Cairn cannot write.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/log/key", mediaType: "text/plain" },
  input: z.strictObject({}),
  output: z.string(),
  handler: async ({ workspace }) => `${(await pinLog(workspace)).key}\n`,
});

export const logCheckpoint = defineOperation({
  name: "log_checkpoint",
  title: "Get the checkpoint",
  description: "The latest signed C2SP checkpoint. It covers every write acknowledged before this call.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/log/checkpoint", mediaType: "text/plain" },
  input: z.strictObject(witnessOption),
  output: z.string(),
  async handler({ workspace }, { witnessed }) {
    const log = await pinLog(workspace);
    return (witnessed ? await witnessedHead(workspace, log.size) : log).checkpoint;
  },
});

export const logConsistency = defineOperation({
  name: "log_consistency",
  title: "Prove that the log only grew",
  description: "The RFC 6962 proof that the tree of size `to` extends the tree of size `from`, as base64 hashes.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/log/consistency" },
  input: shape.consistencyRange,
  output: shape.consistency,
  async handler({ workspace }, input) {
    const { size } = await pinLog(workspace);
    const { from, to = size } = input;
    if (to > size) throw invalidField("to", `is past the end of the log, which has ${size} entries`);
    if (from < 1 || from > to) throw invalidField("from", `must be at least 1 and at most ${to}`);
    return { from, to, proof: await askLog(workspace, (log) => log.consistency(from, to)) };
  },
});

export const logRestart = defineOperation({
  name: "log_restart",
  title: "Restart the log",
  description:
    "After a restore or a lost key, with a new CAIRN_SIGNING_KEY set: starts a new log that adopts the surviving ledger and records the old checkpoint.",
  role: "admin",
  tool: false,
  hints: CHANGES,
  rest: { method: "POST", path: "/log/restart" },
  input: z.strictObject(field.idempotent),
  output: shape.restarted,
  async handler(call) {
    const { state, index } = await restartLog(call);
    return { origin: state.origin, key: state.key, checkpoint: state.checkpoint, log_index: index };
  },
});

export const logStatus = defineInternal({
  name: "log_status",
  role: "auditor",
  input: z.strictObject({}),
  async handler({ workspace }) {
    const { size, checkpoint, key, divergence } = await pinLog(workspace);
    const warning = divergence && divergedFailure(divergence).message;
    const isHalted = divergence !== null;
    try {
      return { size, checkpoint, key, isHalted, warning, witnesses: await witnessStatuses(workspace) };
    } catch (error) {
      // A mistake in the policy must not hide the log's own state.
      return { size, checkpoint, key, isHalted, warning: warning ?? toFailure(error).message, witnesses: [] };
    }
  },
});
