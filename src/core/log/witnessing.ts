// Offers the log's checkpoints to its witnesses, in rounds. It runs beside the Log's other work, since it reads only
// the part of the tree that is signed and cannot change. So only a caller who wants cosignatures waits for a witness.

import type { WitnessStatus } from "../../schema/witnesses.ts";
import { ADVICE } from "../model/advice.ts";
import { Failure, unavailable } from "../model/failure.ts";
import { runChore } from "../platform/faults.ts";
import { logEvent } from "../platform/logging.ts";
import { misconfigured, type Settings } from "../platform/settings.ts";
import { proveConsistency } from "../proof/merkle.ts";
import { hasQuorum, type Policy, type Witness } from "../proof/policy.ts";
import type { LogStore, SignedHead } from "./store.ts";
import { offerCheckpoint } from "./witness-client.ts";
import { coveringHead, lastCosigned, statusOf, type WitnessNotes, withAnswer, withQuorum } from "./witness-notes.ts";
import { readWitnessPolicy } from "./witness-policy.ts";

/** However many callers want cosignatures, rounds begin at least this far apart. */
const ROUND_GAP_MS = 1000;
/** How long a round that has its quorum waits for the rest. An auditor's policy may need more than the server's. */
const GRACE_MS = 500;

type ReachableWitness = Witness & { url: string };

/** The witnesses that can be asked, and have not cosigned the checkpoint of `size`. */
function witnessesBehind(policy: Policy, notes: WitnessNotes, size: number): ReachableWitness[] {
  return policy.witnesses.filter(
    (witness): witness is ReachableWitness => witness.url !== undefined && lastCosigned(notes, witness)?.size !== size,
  );
}

function noQuorum(policy: Policy, notes: WitnessNotes, size: number): Failure {
  const behind = witnessesBehind(policy, notes, size).map((witness) => statusOf(notes, witness));
  const advice = behind.some(({ outcome }) => outcome === "refused") ? ADVICE.refusingWitness : "Try again shortly.";
  const causes = behind
    .filter((status) => status.cause !== null)
    .map(({ name, cause }) => `Witness ${name}: ${cause}. `);
  const message = `No quorum of witnesses has cosigned the checkpoint. ${causes.join("")}${advice}`;
  return new Failure("ERR_UNAVAILABLE", message, { retryable: true, retry_after: 5 });
}

export class Witnessing {
  private running: { size: number; ended: Promise<void> } | undefined;
  private next: Promise<void> | undefined;
  /** Verifier keys of the witnesses that have yet to answer an offer, perhaps one from an earlier round. */
  private readonly asked = new Set<string>();

  constructor(
    private readonly settings: () => Settings,
    private readonly store: LogStore,
  ) {}

  async statuses(): Promise<WitnessStatus[]> {
    const policy = await readWitnessPolicy(this.settings());
    const state = this.store.state();
    const notes = state && this.store.witnessNotes(state.key);
    return policy?.witnesses.map((witness) => statusOf(notes, witness)) ?? [];
  }

  /** Starts a round if one is due, and does not wait for it. Returns when to call again, while a witness is behind. */
  async offerIfDue({ key, size }: SignedHead): Promise<number | undefined> {
    const policy = await readWitnessPolicy(this.settings());
    if (!policy) return undefined;
    const notes = this.store.witnessNotes(key);
    if (witnessesBehind(policy, notes, size).length === 0) return undefined;
    const interval = this.settings().witnessSeconds() * 1000;
    if (Date.now() < notes.offeredAt + interval) return notes.offeredAt + interval;
    void runChore("offer_checkpoint", () => this.nextRound(policy));
    return Date.now() + interval;
  }

  /** A cosigned checkpoint of at least `size` entries, which the log of `key` must have signed by now. */
  async cover(key: string, size: number): Promise<SignedHead> {
    const policy = await readWitnessPolicy(this.settings());
    if (!policy) throw misconfigured("a witnessed checkpoint needs CAIRN_WITNESS_POLICY, which is not set");
    if (!coveringHead(this.store.witnessNotes(key), policy, size)) {
      await (this.running && this.running.size >= size ? this.running.ended : this.nextRound(policy));
    }
    const notes = this.store.witnessNotes(key);
    const head = coveringHead(notes, policy, size);
    if (!head) throw noQuorum(policy, notes, size);
    return { key, ...head };
  }

  /** Callers share a round that has not begun. It offers the checkpoint that is newest when it does. */
  private nextRound(policy: Policy): Promise<void> {
    this.next ??= this.waitForGap().then(() => {
      const head = this.store.state() as SignedHead;
      const ended = this.runRound(policy, head).finally(() => {
        this.running = undefined;
      });
      [this.running, this.next] = [{ size: head.size, ended }, undefined];
      return ended;
    });
    return this.next;
  }

  private async waitForGap(): Promise<void> {
    await this.running?.ended.catch(() => undefined);
    const { offeredAt } = this.store.witnessNotes((this.store.state() as SignedHead).key);
    const left = Math.min(offeredAt + ROUND_GAP_MS - Date.now(), ROUND_GAP_MS);
    if (left > 0) await scheduler.wait(left);
  }

  /** Ends when all have answered, or soon after a quorum has. */
  private async runRound(policy: Policy, head: SignedHead): Promise<void> {
    const { key, size } = head;
    const keepIfMet = (): void => this.store.noteWitnesses(key, (notes) => withQuorum(notes, policy, head));
    const { promise: quorumMet, resolve: onQuorum } = Promise.withResolvers<void>();
    const checkQuorum = (): void => {
      const notes = this.store.witnessNotes(key);
      if (hasQuorum(policy, (witness) => lastCosigned(notes, witness)?.size === size)) onQuorum();
    };
    this.store.noteWitnesses(key, (notes) => ({ ...notes, offeredAt: Date.now() }));
    checkQuorum();
    const offers = witnessesBehind(policy, this.store.witnessNotes(key), size)
      .filter((witness) => !this.asked.has(witness.key.verifierKey))
      .map((witness) => runChore("offer_checkpoint", () => this.offer(witness, head).then(checkQuorum)));
    await Promise.race([Promise.all(offers), quorumMet.then(() => scheduler.wait(GRACE_MS))]);
    keepIfMet();
    // A cosignature that comes late still joins the others.
    for (const offer of offers) void runChore("offer_checkpoint", () => offer.then(keepIfMet));
  }

  private async offer(witness: ReachableWitness, { key, size, checkpoint }: SignedHead): Promise<void> {
    const oldSize = lastCosigned(this.store.witnessNotes(key), witness)?.size ?? 0;
    const prove = (from: number): Promise<Uint8Array[]> => {
      if (this.store.state()?.key !== key) throw unavailable("The log restarted during an offer.");
      return proveConsistency(from, size, this.store.subtreeReader());
    };
    this.asked.add(witness.key.verifierKey);
    const answer = await offerCheckpoint(witness.url, witness.key, { checkpoint, size, oldSize, prove }).finally(() =>
      this.asked.delete(witness.key.verifierKey),
    );
    this.store.noteWitnesses(key, (notes) => withAnswer(notes, witness, size, answer));
    if (answer.outcome !== "cosigned") logEvent("error", "witness_failed", { witness: witness.name, size, ...answer });
  }
}
