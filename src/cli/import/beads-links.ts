// Reads the links between beads issues, and all that keeps an issue out of beads' own list of ready work.
import { isFinal } from "../../core/model/moves.ts";
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import { asKeyword, asList, asText, type Hold, parseJson } from "./item.ts";
import { stateNamed } from "./states.ts";

const READY_STATUSES = ["", "open", "inprogress"];
/** Beads reads a close reason with one of these words as a failure. */
const FAILURE = /failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted/i;
const WORKFLOW_STEP = /-(mol|wisp)-/;

export interface Link {
  type: string;
  target: string;
  metadata?: unknown;
}

/** An export names the target `depends_on_id`. Other output of beads has `id`, or only the id itself. */
export function linksOf(issue: JsonObject): Link[] {
  return [issue.dependencies ?? []].flat().map((link) =>
    isObject(link)
      ? {
          type: asText(link.type) || asText(link.dependency_type) || "blocks",
          target: asText(link.depends_on_id) || asText(link.id),
          metadata: link.metadata,
        }
      : { type: "blocks", target: asText(link) },
  );
}

export const hasType = (link: Link, ...types: string[]): boolean => types.map(asKeyword).includes(asKeyword(link.type));

function targetsOf(issue: JsonObject, ...types: string[]): string[] {
  return linksOf(issue).flatMap((link) => (hasType(link, ...types) ? [link.target] : []));
}

export function parentsOf(issue: JsonObject): string[] {
  return [...new Set([...targetsOf(issue, "parent-child"), ...asList(issue.parent)])];
}

/** These concern the issue alone, and not its children. */
function ownHolds(issue: JsonObject): Hold[] {
  const status = asKeyword(issue.status);
  const endsByItself = status === "deferred" && Date.parse(asText(issue.defer_until)) > Date.now();
  return [
    ...(READY_STATUSES.includes(status) || endsByItself ? [] : [{ cause: `its status is ${asText(issue.status)}` }]),
    ...(issue.pinned ? [{ cause: "it is pinned" }] : []),
    ...(WORKFLOW_STEP.test(asText(issue.id)) ? [{ cause: "its id marks it as a step of a workflow" }] : []),
  ];
}

function deferralOf({ id, defer_until }: JsonObject): Hold[] {
  const written = asText(defer_until);
  const time = Date.parse(written);
  if (!written || time <= Date.now()) return [];
  return [{ cause: `${asText(id)} is deferred until ${written}`, until: Number.isNaN(time) ? undefined : time }];
}

/** Holds every issue of the file, since one that is not imported can still block others. */
export class IssueGraph {
  private readonly issues = new Map<string, JsonObject>();
  private readonly children = new Map<string, string[]>();
  private readonly sharedHolds = new Map<JsonObject, Hold[]>();

  constructor(issues: JsonObject[]) {
    for (const issue of issues) {
      const id = asText(issue.id);
      if (!this.issues.has(id)) this.issues.set(id, issue);
      for (const parent of parentsOf(issue)) this.children.set(parent, [...(this.children.get(parent) ?? []), id]);
    }
    for (const issue of issues) this.sharedHolds.set(issue, this.findSharedHolds(issue));
  }

  blockersOf(issue: JsonObject): string[] {
    const awaited = this.awaitedBy(issue).flatMap((id) => [id, ...this.openChildren(id, issue)]);
    return [...targetsOf(issue, "blocks", "conditional-blocks"), ...awaited];
  }

  holdsOn(issue: JsonObject): Hold[] {
    // A Set's iterator also visits what is added on the way.
    const line = new Set([issue]);
    for (const member of line)
      for (const id of parentsOf(member)) if (this.isOpen(id)) line.add(this.issues.get(id) as JsonObject);
    return [...ownHolds(issue), ...[...line].flatMap((member) => this.sharedHolds.get(member) ?? [])];
  }

  /** What holds back an issue and all that is under it. */
  private findSharedHolds(issue: JsonObject): Hold[] {
    const blockers = [
      ...targetsOf(issue, "blocks").filter((id) => this.isOpen(id) || id.startsWith("external:")),
      ...this.awaitedBy(issue).flatMap((id) => this.openChildren(id, issue)),
    ];
    const unfailed = targetsOf(issue, "conditional-blocks").filter((id) => this.issues.has(id) && !this.hasFailed(id));
    return [
      ...deferralOf(issue),
      ...(issue.is_template ? [{ cause: `it is part of the template ${asText(issue.id)}` }] : []),
      ...blockers.map((blocker) => ({ cause: `it waits for ${blocker}, and that link was not kept`, blocker })),
      ...unfailed.map((id) => ({ cause: `it is to run only if ${id} fails` })),
    ];
  }

  /** A `waits-for` link waits for all the children of its target or, with the gate `any-children`, for one. */
  private awaitedBy(issue: JsonObject): string[] {
    return linksOf(issue).flatMap((link) => {
      if (!hasType(link, "waits-for")) return [];
      const metadata = typeof link.metadata === "string" ? parseJson(link.metadata) : link.metadata;
      const needsOne = isObject(metadata) && metadata.gate === "any-children";
      return needsOne && this.children.get(link.target)?.some((id) => !this.isOpen(id)) ? [] : [link.target];
    });
  }

  private openChildren(parent: string, waiter: JsonObject): string[] {
    return (this.children.get(parent) ?? []).filter((id) => this.isOpen(id) && id !== asText(waiter.id));
  }

  private isOpen(id: string): boolean {
    const issue = this.issues.get(id);
    const status = asKeyword(issue?.status);
    return issue !== undefined && !["tombstone", "pinned"].includes(status) && !isFinal(stateNamed(status) ?? "INIT");
  }

  private hasFailed(id: string): boolean {
    return !this.isOpen(id) && FAILURE.test(asText(this.issues.get(id)?.close_reason));
  }
}
