import type { LineFindings } from "./check.ts";
import { checkEvents, checkLine } from "./check.ts";
import type { Location } from "./damage.ts";
import { DamageFound } from "./damage.ts";
import { type Bytes, canonicalJson } from "./hash.ts";
import type { JsonObject } from "./json.ts";
import { isObject } from "./json.ts";
import { leafHash } from "./merkle.ts";

/** One ledger entry with its text, as exports and proofs carry it. */
export interface Line {
  entry: JsonObject;
  leaf: Bytes;
  location: Location & { index: number };
  /** The entry binds text that is not there, which is damage unless a redaction names it. */
  textMissing: boolean;
  /** It is a transcript's part, and the file leaves its events out. */
  eventsLeftOut: boolean;
}

function canonicalForm(value: JsonObject, location: Location): string {
  try {
    return canonicalJson(value);
  } catch {
    throw new DamageFound("the line holds a value that has no canonical JSON form", location);
  }
}

function causeOf({ v, id }: JsonObject, { entry, content, detail }: LineFindings): string | undefined {
  if (entry === "unknown version") return `the entry has version ${JSON.stringify(v)}, which is unknown`;
  if (entry === "incomplete") return "the thought entry lacks one of its fields";
  if (content === "unbound") return "the line holds content that nothing binds";
  if (content === "changed") return `record ${id} does not match its hash, so its content or fields were changed`;
  if (detail === "unbound") return "the line holds a detail that nothing binds";
  return detail === "changed"
    ? "the detail does not match the entry's detail_hash, so its text was changed"
    : undefined;
}

async function checkCarriedEvents(
  { transcript_events: events = null, transcript_salt: salt }: JsonObject,
  entry: JsonObject,
  location: Location,
): Promise<"missing" | undefined> {
  const finding = await checkEvents(entry, events === null ? null : canonicalForm({ events, salt }, location));
  if (finding === "unbound") throw new DamageFound("the line holds events that nothing binds", location);
  if (finding === "changed")
    throw new DamageFound("the events do not match the entry's events_hash, so they were changed", location);
  return finding;
}

/** Reads one line of a file, and throws at the checker's first finding. */
export async function openLine(value: unknown): Promise<Line> {
  if (!isObject(value) || !Number.isSafeInteger(value.index) || !isObject(value.entry)) {
    throw new DamageFound('a line is not an object with "index" and "entry"');
  }
  const { entry, content = null, detail = null } = value;
  const location = {
    index: value.index as number,
    task_id: typeof entry.task_id === "string" ? entry.task_id : undefined,
  };
  const detailText = isObject(detail) ? canonicalForm(detail, location) : detail === null ? null : false;
  const findings = await checkLine({ entry, content, detail: detailText });
  const cause = causeOf(entry, findings);
  if (cause) throw new DamageFound(cause, location);
  const eventsLeftOut = entry.kind === "transcript" && value.transcript_events === undefined;
  const events = eventsLeftOut ? undefined : await checkCarriedEvents(value, entry, location);
  const textMissing = [findings.content, findings.detail, events].includes("missing");
  return { entry, leaf: await leafHash(canonicalForm(entry, location)), location, textMissing, eventsLeftOut };
}
