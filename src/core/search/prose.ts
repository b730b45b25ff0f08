import { parseDetail } from "../history/lines.ts";

/** The fields of a task's entries that hold what someone wrote. */
const PROSE_FIELDS = ["title", "description", "text", "comment", "reason", "url"];

/** The text of an entry that search covers. It is empty if the entry has none, or was redacted. */
export function proseOf(line: { kind: string; content: string | null; detail: string | null }): string {
  // The reason for a redaction may well name what was erased.
  if (line.kind === "redaction") return "";
  if (line.content !== null) return line.content;
  const detail = parseDetail(line.detail) ?? {};
  return PROSE_FIELDS.map((field) => detail[field])
    .filter((text) => typeof text === "string")
    .join(" — ");
}
