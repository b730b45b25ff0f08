import type { Entry } from "../../core/model/registry.ts";
import { describeEntry } from "../../core/model/registry.ts";
import type { Part } from "../../core/model/sentence.ts";
import { REDACTED } from "../../schema/vocabulary.ts";

/** An entry as task_history and activity_list give it. Its text is null after a redaction. */
export type HistoryEntry = Entry & {
  log_index: number;
  content?: string | null;
  detail?: Record<string, unknown> | null;
  superseded_by?: string;
  actor_owner?: string;
};

export const shortTime = (at: string): string => `${at.slice(0, 19)}Z`;

function render(part: Part, hashDigits: number): string {
  if (typeof part === "string") return part;
  switch (part.is) {
    case "time":
      return shortTime(part.at);
    case "commit":
      return part.hash.slice(0, hashDigits);
    case "pull":
      return `pull request ${part.label}`;
    case "field":
      return part.name;
    case "thought":
      return `${part.type === "analysis" ? "an" : "a"} ${part.type}`;
    case "session":
      return `session ${part.id}`;
    case "transcript":
      return `transcript ${part.id}`;
    case "entry":
      return `#${part.index}`;
    case "claim":
      // The API withholds claim_id, so the terminal cannot tell whether there was a claim.
      return "it";
    case "check":
      return `${part.name} as ${part.status}`;
  }
}

export function plainText(parts: Part[], { hashDigits = 12 } = {}): string {
  return parts.map((part) => render(part, hashDigits)).join("");
}

/** What the entry's actor did, as plain text. */
export function sentenceOf(entry: Entry, options?: { hashDigits: number }): string {
  return `${plainText(describeEntry(entry), options)}${"forced" in entry ? " (forced)" : ""}`;
}

/** What the entry's actor wrote. A new task's description is left to be shown with the task. */
export function proseOf({ kind, content, detail }: Pick<HistoryEntry, "kind" | "content" | "detail">): string[] {
  if (content === null || detail === null) return [REDACTED];
  const texts = kind === "task.created" ? [detail?.title] : Object.values({ ...detail, salt: undefined });
  return [content, ...texts].filter((text) => typeof text === "string");
}
