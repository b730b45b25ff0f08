import * as shape from "../../../schema/trail.ts";
import { listRecords, readRecords } from "../../history/record-lists.ts";
import { invalidField } from "../../model/failure.ts";
import { taskNotFound } from "../../model/task.ts";
import { withoutEmpty } from "../../operation/brief.ts";
import type { Call } from "../../operation/operation.ts";
import { ADDS, defineOperation, READS } from "../../operation/operation.ts";
import { timeOrderedUuid } from "../../platform/ids.ts";
import { cursorPage, pageLimits } from "../../platform/paging.ts";
import { ownFields } from "../plans/thoughts.ts";
import { briefReceipt, briefRecord } from "../reading/brief.ts";
import { appendToTask } from "../writer/client.ts";

async function appendThoughts(call: Call, task_id: string, sent: shape.NewThought[]): Promise<shape.ThoughtRecord[]> {
  const { actor } = call.principal;
  const thoughts = sent.map((thought) => ({ ...thought, id: timeOrderedUuid() }));
  const { firstIndex, links } = await appendToTask(call, task_id, thoughts);
  if (!links) {
    const earlier = await readRecords(call.workspace, firstIndex, thoughts.length);
    // The task has left the caller's projects since the first request.
    if (earlier.length === 0) throw taskNotFound(task_id);
    return earlier;
  }
  return links.map((link, position) => {
    const thought = thoughts[position] as (typeof thoughts)[number];
    const { content, supersedes } = thought;
    return {
      ...ownFields(task_id, actor, thought),
      content,
      ...(supersedes && { supersedes }),
      ...link,
      log_index: firstIndex + position,
    };
  });
}

export const thoughtRecord = defineOperation({
  name: "thought_record",
  title: "Record a thought",
  description:
    "Appends a plan, analysis, decision or reflection to a task's hash chain. Say what you decided and why. It is permanent, so keep secrets out. Needs no claim.",
  role: "agent",
  tool: true,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks/{task_id}/thoughts", status: 201 },
  input: shape.recordThought,
  output: shape.record,
  brief: briefReceipt,
  async handler(call, { task_id, idempotency_key: _key, ...thought }) {
    return (await appendThoughts(call, task_id, [thought]))[0] as shape.ThoughtRecord;
  },
});

export const thoughtRecordBatch = defineOperation({
  name: "thought_record_batch",
  title: "Record many thoughts",
  description: "Appends up to 500 thoughts to one task, in order, all or none.",
  role: "agent",
  tool: false,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks/{task_id}/thoughts/batch", status: 201 },
  input: shape.recordBatch,
  output: shape.records,
  brief: ({ records }) => ({ count: records.length, last: briefReceipt(records.at(-1) as shape.ThoughtRecord) }),
  async handler(call, { task_id, records }) {
    const stray = records.findIndex((record) => (record.task_id ?? task_id) !== task_id);
    if (stray >= 0)
      throw invalidField(`records.${stray}.task_id`, "differs from the path, and a batch is for one task");
    return { records: await appendThoughts(call, task_id, records) };
  },
});

export const thoughtRecordList = defineOperation({
  name: "thought_record_list",
  title: "List thoughts",
  description:
    "Lists thought records, oldest first. Redacted content is null. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/thoughts" },
  input: shape.listThoughts,
  output: shape.recordPage,
  brief: ({ records, ...rest }) => ({ records: records.map(briefRecord), ...withoutEmpty(rest) }),
  async handler(call, { limit, cursor, ...filter }) {
    const limits = pageLimits(call, limit);
    const { items, ...rest } = cursorPage(await listRecords(call.workspace, filter, limits, cursor), limits);
    return { records: items, ...rest };
  },
});
