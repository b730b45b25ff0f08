// How the log takes over a restored ledger. It builds the tree from what D1 holds, and signs nothing until the root
// is that of the old checkpoint. Until then its state says that it is empty, so it vouches for no entry.

import { findWithoutText, historySize, readEntriesFrom, readEntry } from "../history/lines.ts";
import { pausedForRestore, readRestoreMarker } from "../ledger/pause.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure, unavailable } from "../model/failure.ts";
import { earlierOrigins } from "../model/origins.ts";
import type { Entry } from "../model/registry.ts";
import type { Workspace } from "../platform/workspace.ts";
import { bindsText } from "../proof/check.ts";
import { type Checkpoint, signCheckpoint } from "../proof/checkpoint.ts";
import { sameBytes } from "../proof/hash.ts";
import { leafHash, TreeBuilder } from "../proof/merkle.ts";
import { admit } from "./admit.ts";
import { emptyLog, originSpent, spentOrigins } from "./origins.ts";
import { Growth, type LogState, type LogStore } from "./store.ts";

const PAGE_ROWS = 2000;
const PAGES_A_STEP = 10;

/** The export's checkpoint, as text and as opened under the old key. */
export interface OldCheckpoint extends Checkpoint {
  note: string;
}

export interface Adopted {
  /** How many entries are in the tree. */
  size: number;
  /** All of them are, and the root is the old checkpoint's. */
  isChecked: boolean;
}

interface Adopting extends LogState {
  adoption: Adopted & { note: string; origins: string[] };
}

function isAdopting(state: LogState): state is Adopting {
  return "adoption" in state;
}

function cannotFinish(cause: string): Failure {
  const message = `The restored entries are not what the old key signed: ${cause}. Nothing was signed. ${ADVICE.restoreAnew}`;
  return new Failure("ERR_HISTORY_DAMAGED", message, {}, 409);
}

/** Its methods must not overlap with each other or with the Follower's. */
export class Adoption {
  constructor(
    private readonly workspace: Workspace,
    private readonly store: LogStore,
  ) {}

  /** Discards any earlier tree. Once all entries are stored, adds some more of them to the new one. `key` is the Worker's verifier key. */
  async step(old: OldCheckpoint, key: string): Promise<Adopted> {
    const keys = await this.workspace.keys();
    // Just after a deploy this object can still hold the old key, which must never sign another tree.
    if (keys.signer.verifierKey !== key) throw unavailable("The log does not have the new key yet.");
    if ((await readRestoreMarker(this.workspace))?.checkpoint !== old.note)
      throw unavailable("Another restore got in first.");

    let state = await this.resume(old);
    if ((await historySize(this.workspace)) < old.size) return state.adoption;
    for (let page = 0; page < PAGES_A_STEP && !state.adoption.isChecked; page++)
      state = await this.takePage(state, old);
    return state.adoption;
  }

  /** Ends an adoption once the restore marker is gone from D1, and throws until then. Any other state is returned as it is. */
  async settle(state: LogState): Promise<LogState> {
    if (!isAdopting(state)) return state;
    if (await readRestoreMarker(this.workspace)) throw pausedForRestore();
    const { adoption, ...empty } = state;
    const { size, note, origins } = adoption;
    const last = adoption.isChecked ? await readEntry(this.workspace, size) : undefined;
    if (last?.kind !== "log.restarted" || last.previous_checkpoint !== note) {
      // The restore was given up, and the database replaced.
      this.store.startOver(empty);
      return empty;
    }
    const { signer } = await this.workspace.keys();
    if (signer.verifierKey !== state.key) return state;
    const root = await TreeBuilder.resume(size, this.store.subtreeReader()).root();
    const checkpoint = await signCheckpoint({ size, root }, signer);
    const retiredOrigins = [...new Set([...state.retiredOrigins, ...origins])];
    const adopted = { ...empty, size, checkpoint, adoptedBelow: size, retiredOrigins };
    this.store.save(adopted);
    return adopted;
  }

  private async resume({ note, origin }: OldCheckpoint): Promise<Adopting> {
    const keys = await this.workspace.keys();
    const { name, verifierKey } = keys.signer;
    const state = this.store.state();
    if (state && isAdopting(state) && state.adoption.note === note && state.key === verifierKey) return state;
    const spent = state ? spentOrigins(state) : [];
    if (spent.includes(name)) throw originSpent(name);
    const adoption = { note, size: 0, isChecked: false, origins: [origin] };
    const fresh = { ...(await emptyLog(keys, 0, spent)), adoption };
    this.store.startOver(fresh);
    return fresh;
  }

  private async takePage(state: Adopting, old: OldCheckpoint): Promise<Adopting> {
    const tree = TreeBuilder.resume(state.adoption.size, this.store.subtreeReader());
    const end = Math.min(tree.size + PAGE_ROWS, old.size);
    const [rows, blanks] = await Promise.all([
      readEntriesFrom(this.workspace, tree.size, end - tree.size),
      findWithoutText(this.workspace, tree.size, end),
    ]);
    if (rows.length < end - tree.size || rows.some(({ index }, position) => index !== tree.size + position))
      throw cannotFinish(`an entry before index ${end} is missing`);
    const growth = new Growth();
    const origins = [...state.adoption.origins];
    for (const { index, entry: text } of rows) {
      const [entry, leaf] = [JSON.parse(text) as Entry, await leafHash(text)];
      const isTextLost = blanks.has(index) && bindsText(entry);
      const cause = isTextLost
        ? "the entry's text is missing, and no redaction names it"
        : admit(this.store, growth, index, entry, leaf);
      if (cause) throw cannotFinish(`at index ${index}, ${cause}`);
      origins.push(...earlierOrigins(entry));
      await tree.append(leaf, growth.addSubtree);
    }
    if (origins.includes(state.origin)) throw originSpent(state.origin);
    const isChecked = tree.size === old.size;
    if (isChecked && !sameBytes(await tree.root(), old.root)) throw cannotFinish("they do not hash to its root");
    const next = { ...state, adoption: { note: old.note, size: tree.size, isChecked, origins } };
    this.store.save(next, growth);
    return next;
  }
}
