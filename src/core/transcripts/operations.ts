import * as shape from "../../schema/transcripts.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { requireBucket } from "../history/event-files.ts";
import { placePart, readParts, readTaskParts } from "../history/parts.ts";
import { findRow } from "../ledger/rows.ts";
import { Failure } from "../model/failure.ts";
import { taskNotFound } from "../model/task.ts";
import { summarise, summariseEach } from "../model/transcript.ts";
import { ADDS, defineInternal, defineOperation, READS } from "../operation/operation.ts";
import { mac } from "../platform/keys.ts";
import { eventsText } from "../proof/check.ts";
import { canonicalJson, sha256Hex, utf8 } from "../proof/hash.ts";
import { addPartToTask } from "../tasks/writer/client.ts";
import { readEventPage, requireSigned } from "./event-page.ts";

export const transcriptAdd = defineOperation({
  name: "transcript_add",
  title: "Add a part to a transcript",
  description:
    "Stores what an agent program did, and signs its hash and totals. The same part again is stored once. It needs no claim. `cairn connect` sets up hooks that call it.",
  role: "agent",
  tool: false,
  hints: ADDS,
  rest: { method: "POST", path: "/tasks/{id}/transcripts", status: 201, bodyBytes: LIMITS.partBytes },
  input: shape.addPart,
  output: shape.addedPart,
  async handler(call, { id, transcript_id, part, program, events, usage = [], commits = [] }) {
    requireBucket(call.workspace);
    const eventsJson = canonicalJson(events);
    // Not random, so that a repeat has the same hash and can be told from other content, even after a redaction.
    const salt = await mac(
      await call.workspace.keys(),
      "transcript",
      `${JSON.stringify([id, transcript_id, part])}${eventsJson}`,
    );
    const text = eventsText(eventsJson, salt);
    // A number such as 1e20 is longer in its canonical form.
    if (utf8(text).length > 2 * LIMITS.partBytes)
      throw new Failure("ERR_TOO_LARGE", "The events are too large once written out. Send fewer in each part.");
    const fields = {
      ...{ transcript_id, part, program, events: events.length, events_hash: await sha256Hex(text) },
      ...(usage.length > 0 && { usage }),
      ...(commits.length > 0 && { commits: [...new Set(commits)] }),
    };
    return { task_id: id, transcript_id, part, log_index: await addPartToTask(call, id, { fields, text }) };
  },
});

export const transcriptList = defineOperation({
  name: "transcript_list",
  title: "List a task's transcripts",
  description: "Gives the totals of each transcript, and names the parts that have not arrived.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}/transcripts" },
  input: shape.listTranscripts,
  output: shape.transcriptList,
  async handler({ workspace }, { id, limit, cursor = "" }) {
    requireBucket(workspace);
    const [task, stored] = await Promise.all([
      findRow(workspace, "task", id),
      readTaskParts(workspace, id, [cursor, LIMITS.transcriptParts], LIMITS.transcriptParts + 1),
    ]);
    if (!task) throw taskNotFound(id);
    const parts = stored.map(placePart);
    // A page has room for the longest transcript, and leaves one that it would cut to the next.
    const ids = [...new Set(parts.map(({ transcript_id }) => transcript_id))];
    const shown = new Set(ids.slice(0, parts.length > LIMITS.transcriptParts ? -1 : undefined).slice(0, limit));
    return {
      transcripts: summariseEach(parts.filter(({ transcript_id }) => shown.has(transcript_id))),
      next_cursor: shown.size < ids.length ? (ids[shown.size - 1] ?? null) : null,
    };
  },
});

export const transcriptGet = defineOperation({
  name: "transcript_get",
  title: "Read a transcript",
  description: "Lists its events in order. Each part is checked against its signed entry as it is read.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/tasks/{id}/transcripts/{transcript_id}" },
  input: shape.readTranscript,
  output: shape.eventPage,
  handler: ({ workspace }, input) => readEventPage(workspace, input),
});

/** A transcript's page: the totals of its signed entries, and a page of events. */
export const pageTranscript = defineInternal({
  name: "page_transcript",
  role: "auditor",
  input: shape.readTranscript,
  async handler({ workspace }, input) {
    const { id, transcript_id } = input;
    const page = await readEventPage(workspace, input);
    const stored = await readParts(workspace, id, transcript_id);
    await requireSigned(workspace, stored);
    return { ...page, transcript: summarise(stored.map(placePart)) };
  },
});
