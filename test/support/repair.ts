// Takes the steps of a repair over HTTP, as `cairn repair` does.
import { canonicalJson } from "../../src/core/proof/hash.ts";
import { parseLines } from "./client.ts";
import { admin } from "./workerd.ts";

function toOffer({ index, entry, content, detail, transcript_events: events, transcript_salt: salt }) {
  return {
    index,
    entry: canonicalJson(entry),
    content: content ?? undefined,
    detail: detail ? canonicalJson(detail) : undefined,
    events: events ? canonicalJson({ events, salt }) : undefined,
  };
}

/** The request that answers `progress`, with lines from the text of an export. */
export function answer({ cursor, wanted }, copy = "") {
  const lines = (copy ? parseLines(copy) : []).filter(({ index }) => wanted.includes(index)).map(toOffer);
  return { cursor, lines, looked_below: wanted.length > 0 ? wanted.at(-1) + 1 : undefined };
}

/** Gives the outcome, with all that was listed as `removals`. With `until`, it gives the first reply of that stage instead. */
export async function repair(copy, { client = admin, until } = {}) {
  const removals = [];
  let progress = await client.post("/repair", {});
  while (!progress.outcome) {
    if (progress.stage === until) return progress;
    progress = await client.post("/repair", answer(progress, copy));
    removals.push(...progress.removed);
  }
  return { ...progress.outcome, removals };
}
