// Models confuse a few field names. Where only one meaning is possible, the call is taken as it was meant.

import type * as z from "zod";
import { isObject } from "../proof/json.ts";

/** Those where `id` and `task_id` can only mean the task. In audit_session_start, say, `id` might be the session's. */
const NAMES_ONLY_A_TASK = /^task_|^(thought_record|thought_record_list|history_search|audit_verify_chain)$/;
/** They need no claim, but a model that has one tends to pass it everywhere. */
const IGNORES_CLAIM = ["thought_record", "task_comment"];

export function withoutSlips(operation: string, { shape }: z.ZodObject, sent: unknown): unknown {
  if (!isObject(sent)) return sent;
  const mended = { ...sent };
  if (IGNORES_CLAIM.includes(operation)) delete mended.claim_id;
  const [right, wrong] = "id" in shape ? ["id", "task_id"] : ["task_id", "id"];
  // Two different values are left for the schema to refuse.
  const agree = (sent[right] ?? sent[wrong]) === (sent[wrong] ?? sent[right]);
  if (NAMES_ONLY_A_TASK.test(operation) && right in shape && wrong in sent && agree) {
    mended[right] ??= sent[wrong];
    delete mended[wrong];
  }
  return mended;
}
