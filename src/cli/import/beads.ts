// Reads .beads/issues.jsonl.
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import { hasType, IssueGraph, linksOf, parentsOf } from "./beads-links.ts";
import {
  asKeyword,
  asList,
  asText,
  type Item,
  isTooDeep,
  locate,
  MAX_NESTING,
  type Notes,
  otherFields,
  parseJson,
  pick,
  readText,
} from "./item.ts";

const SECTIONS = {
  description: "",
  design: "Design",
  acceptance_criteria: "Acceptance criteria",
  notes: "Notes",
  close_reason: "Close reason",
};
const FACTS = {
  created_by: "Created by",
  owner: "Owner",
  updated_at: "Updated",
  closed_at: "Closed",
  due_at: "Due",
  external_ref: "Reference",
};
const KNOWN = [
  ...Object.keys({ ...SECTIONS, ...FACTS }),
  ...["id", "title", "status", "priority", "issue_type", "assignee", "labels", "created_at"],
  ...["dependencies", "parent", "comments"],
  // Beads works these out from the rest.
  ...["_type", "content_hash", "dependency_count", "dependent_count", "comment_count"],
];
const NOT_WORK = ["agent", "convoy", "gate", "mergerequest", "message", "molecule", "rig", "role"];

const timeOf = (value: unknown): number => Date.parse(asText(value)) || 0;

function reasonToSkip(issue: JsonObject): string | undefined {
  const [status, type] = [asKeyword(issue.status), asKeyword(issue.issue_type)];
  if (issue._type === "memory") return "It is a memory, not an issue.";
  if (!asText(issue.id)) return "It has no id.";
  if (status === "tombstone") return "It was deleted.";
  if (status === "pinned") return "It is pinned, so it is not work.";
  if (NOT_WORK.includes(type)) return `Its type is ${asText(issue.issue_type)}, which is not work.`;
  if (issue.is_template) return "It is a template.";
  return issue.ephemeral || issue.wisp ? "It is an ephemeral step." : undefined;
}

function toItem(issue: JsonObject, graph: IssueGraph): Item {
  const [name, priority] = [asText(issue.id), asText(issue.priority)];
  const looseLinks = linksOf(issue).filter((link) => !hasType(link, "blocks", "parent-child"));
  const isInName = (parent: string): number => Number(name.startsWith(`${parent}.`));
  return {
    name,
    wantedId: name,
    title: asText(issue.title),
    status: asText(issue.status),
    priority: /^\d$/.test(priority) ? `P${priority}` : priority,
    assignees: asList(issue.assignee),
    labels: [...asList(issue.issue_type), ...asList(issue.labels)],
    sections: [...pick(issue, SECTIONS), otherFields(issue, KNOWN)],
    created: asText(issue.created_at),
    facts: [...pick(issue, FACTS), ["Links", looseLinks.map(({ type, target }) => `${type} ${target}`).join(", ")]],
    parents: parentsOf(issue).sort((left, right) => isInName(right) - isInName(left)),
    blockers: graph.blockersOf(issue),
    holds: graph.holdsOn(issue),
    comments: [issue.comments ?? []]
      .flat()
      .map((comment): JsonObject => (isObject(comment) ? comment : { text: asText(comment) }))
      .sort((left, right) => timeOf(left.created_at) - timeOf(right.created_at))
      .map(({ author, created_at, text }) => ({
        author: asText(author),
        date: asText(created_at),
        text: asText(text),
      })),
  };
}

export async function readBeads(path: string, notes: Notes): Promise<Item[]> {
  const text = await readText(await locate(path, [".beads/issues.jsonl", "issues.jsonl"]));
  const latest = new Map<string, { issue: JsonObject; place: string }>();
  for (const [position, line] of text.split(/\r\n?|\n/).entries()) {
    if (line.trim() === "") continue;
    const [issue, place] = [parseJson(line.trim()), `line ${position + 1}`];
    if (!isObject(issue)) {
      notes.skipped(place, "It is not a whole JSON object. The file must hold one on each line.");
      continue;
    }
    if (isTooDeep(issue)) {
      notes.skipped(place, `It is nested more than ${MAX_NESTING} deep.`);
      continue;
    }
    // A merge can leave two versions of one issue. Under another title, it may be another issue.
    const key = issue.id ? JSON.stringify([issue.id, issue.title]) : place;
    const other = latest.get(key);
    if (other) notes.skipped(asText(issue.id), `It is on ${other.place} and ${place}. The older version is left out.`);
    if (!other || timeOf(issue.updated_at) >= timeOf(other.issue.updated_at)) latest.set(key, { issue, place });
  }
  const graph = new IssueGraph([...latest.values()].map(({ issue }) => issue));
  const items: Item[] = [];
  for (const { issue, place } of latest.values()) {
    const reason = reasonToSkip(issue);
    if (reason) notes.skipped(asText(issue.id) || place, reason);
    else items.push(toItem(issue, graph));
  }
  // Claims go by age, and the file is in no useful order.
  return items.sort((left, right) => timeOf(left.created) - timeOf(right.created));
}
