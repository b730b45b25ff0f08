// What pages call the things that the API names for programs.

const FIELD_NAMES: Record<string, string> = {
  status: "state",
  depends_on: "dependencies",
  claim: "holder",
  claim_id: "claim",
  claim_actor: "holder",
  claim_agent_id: "holder's label",
  claim_expires_at: "end of lease",
  agent_id: "agent's label",
  expires_at: "last day",
  created_at: "time of creation",
  updated_at: "time of last change",
  deleted_at: "deletion",
  prev_hash: "link to the thought before",
  if_revision: "revision",
  "identity.issuer": "issuer",
  "identity.claims": "claims",
  max_attempts: "most attempts",
  query: "search",
  claimed_by: "holder",
  task_seq: "last change",
};

export function fieldName(name: string): string {
  return Object.hasOwn(FIELD_NAMES, name)
    ? (FIELD_NAMES[name] as string)
    : name.replace(/_(id|at)$/, "").replaceAll("_", " ");
}

const IN_WORDS = new Intl.ListFormat("en-GB");

export function listed(items: string[]): string {
  return IN_WORDS.format(items);
}

export interface Finding {
  /** Short enough for a badge. */
  mark: string;
  sentence: string;
}

/** The verifier's messages are part of the API, so they are reworded here. One that is not listed reads well as it is. */
const FINDINGS: [pattern: RegExp, mark: string, sentence?: string][] = [
  [/transcript events/, "events damaged"],
  [/^Its hash does not recompute/, "text changed", "This thought was changed after it was recorded."],
  [/has a detail that (was changed|is no longer)/, "text changed", "Its text was changed after it was recorded."],
  [/has a detail that nothing binds/, "text added", "Text was added to it after it was recorded."],
  [/was redacted, but has text again/, "text added", "Its text was redacted, and somebody put text back."],
  [/^Its content is missing|has lost its detail/, "text missing", "Its text is gone, and nobody redacted it."],
  [/is missing from its place/, "deleted", "This thought was deleted from the database, and nobody redacted it."],
  [/^Its prev_hash/, "chain broken", "The thought before this one is missing or was changed."],
  [/^The ledger has no entry for it/, "forged", "A thought was put here that Cairn never recorded."],
  [/^It cannot be checked/, "entry lost"],
  [/not the one that was signed/, "entry changed", "This is not the entry that the log signed."],
  [/is not in the signed log|^Signed entries were lost/, "not signed"],
  [/has a MAC that was changed/, "entry changed", "The code that shows Cairn wrote it was changed."],
  [/^The lookup columns/, "hidden", "The database files it under the wrong task or subject."],
  [/entr(y \d+ is|ies are) missing/, "missing"],
  [/^It disagrees with/, "details changed"],
];

export function describeFinding(message: string): Finding {
  const [, mark = "damaged", sentence] = FINDINGS.find(([pattern]) => pattern.test(message)) ?? [];
  const reworded = message
    .replace(/^The row of/, "The stored copy of")
    .replace(/(its) ledger entr(y|ies)/, "$1 history")
    .replace(
      / about ([a-z_, ]+)\.$/,
      (_all, names: string) => ` about its ${listed(names.split(", ").map(fieldName))}.`,
    )
    .replace(/^Ledger entry/, "Entry");
  return { mark, sentence: sentence ?? reworded };
}
