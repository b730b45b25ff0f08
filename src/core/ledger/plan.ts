import type { SQL, SQLWrapper } from "drizzle-orm";
import { enforce } from "../model/breach.ts";
import type { Facts } from "../model/facts.ts";
import type { Prose } from "../model/kind.ts";
import { RULES } from "../model/kind.ts";
import type { EntryFields, EntryOf, KindName, StateOf } from "../model/registry.ts";
import { fold, judge, subjectOf } from "../model/registry.ts";
import type { Principal } from "../model/roles.ts";
import { mac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import { ENTRY_VERSION } from "../proof/check.ts";
import { canonicalJson } from "../proof/hash.ts";
import type { Draft } from "./draft.ts";
import { bindProse } from "./draft.ts";
import type { SealedReceipt } from "./receipts.ts";
import { saveRow, UNPLACED } from "./rows.ts";

/** All that one write would store. It was judged on what D1 held a moment ago. */
export interface Plan {
  /** Conditions that make the plan stale. If one holds when its turn in the commit comes, the commit aborts. */
  guards?: SQL[];
  drafts: Draft[];
  /** Statements that run once the plan's entries are in. */
  rows?: SQLWrapper[];
  /** Added just before the commit, if a repeat must be able to find this write. */
  receipt?: SealedReceipt;
  /** For the two writes that must work when the log has withdrawn its permit: see permit.ts. */
  despite?: "divergence" | "another key";
  /** For the writes that must work in a full database: see reserve.ts. */
  usesReserve?: true;
}

/** A plan, with what its writer wants back once it is committed. */
export type Planned<Result> = Plan & { result: Result };

/** Who writes, and the time that the entry will bear. */
export interface Author {
  workspace: Workspace;
  principal: Principal;
  at: string;
}

export interface Proposal<Name extends KindName> extends Omit<Plan, "drafts"> {
  fields: EntryFields<Name> & { kind: Name };
  prose?: Prose;
  facts?: Omit<Facts, "principal">;
}

export interface Folded<Name extends KindName> {
  entry: EntryOf<Name>;
  /** The subject's state with the entry folded in. */
  after: StateOf<Name> | undefined;
}

/** Judges an entry by its kind's rule, and folds it into the row of its subject. Throws the rule's refusal. */
export async function planEntry<Name extends KindName>(
  { workspace, principal, at }: Author,
  before: StateOf<Name> | undefined,
  { fields, prose = {}, facts, rows = [], ...conditions }: Proposal<Name>,
): Promise<Planned<Folded<Name>>> {
  const { detail, ...binding } = await bindProse(prose);
  const entry: EntryOf<Name> = { v: ENTRY_VERSION, rules: RULES, at, actor: principal.actor, ...fields, ...binding };
  const anyEntry = entry as unknown as EntryOf<KindName>;
  enforce(judge(before, anyEntry, { ...facts, principal }));
  const after = fold(before, anyEntry, { index: UNPLACED, prose });
  const text = canonicalJson(entry);
  return {
    ...conditions,
    drafts: [{ text, mac: await mac(await workspace.keys(), "ledger", text), detail }],
    rows: [...saveRow(workspace, subjectOf(anyEntry).subject, before, after), ...rows],
    result: { entry, after },
  };
}
