// What to do about damage, and who can do it. A report says each sentence once, however many findings it has.

import type { Verification } from "../../schema/log.ts";

const KEEP_EVIDENCE = "keep both checkpoints as evidence, and ask whoever holds the signing key to explain it.";

export const ADVICE = {
  repair: "An admin must run `cairn repair`, which mends the damage or says what else will.",
  putKeyBack: "Whoever deploys Cairn must put the log's key back.",
  lostKey: "If that key is lost, an admin can start a new log with POST /v1/log/restart.",
  hole: "An admin must run `cairn repair` under the log's old key, or else restore an export or the backup into a new, empty database.",
  restoreAnew: "An admin must restore an export or the backup into a new, empty database.",
  beyondRepair:
    "No repair can mend this. An admin must take D1 back with Time Travel, or restore an export or the backup into a new, empty database.",
  brokenRule: "A broken rule is no damage, so nothing can repair it: a lead should review the work that it touched.",
  refusingWitness: `If a witness does not know this log, whoever deploys Cairn must have it listed there. If it holds another history, no repair can mend that: ${KEEP_EVIDENCE}`,

  // For whoever checks a file, or a server's answer, with the command.
  damagedFile:
    "Do not rely on this copy. Get a fresh one from the server or its backup. If that fails too, an admin must run `cairn repair`.",
  damagedAnswer: "Do not rely on what the server sent.",
  damagedCheckpoint:
    "Use another copy of the checkpoint that you or another auditor kept. A new one from the server cannot vouch for the past.",
  otherKey:
    "You may only have the wrong key, since a restart of the log changes it: ask an admin which verifier key signed this. If yours is the right one, do not rely on what you checked.",
  contradiction: `No repair can mend this: ${KEEP_EVIDENCE}`,
  serversCheckpoint: "GET /v1/log/checkpoint gives you the server's.",
  shorterExport: `Verify a fresh export from the server. If that is too short as well, ${KEEP_EVIDENCE}`,
  incompleteProof:
    "Get a new proof from the server. If that is incomplete too, ask an auditor to verify a whole export, which settles it.",
  unwitnessed:
    "Ask the server again for cosignatures. If they stay missing, whoever deploys Cairn can see why on the Log page.",
} as const;

/** The key comes first, since a repair needs it. */
export function adviceOn({ isDamaged, isWrongKey }: { isDamaged: boolean; isWrongKey?: boolean }): string {
  return [...(isWrongKey ? [ADVICE.putKeyBack, ADVICE.lostKey] : []), ...(isDamaged ? [ADVICE.repair] : [])].join(" ");
}

type Counts = Pick<Verification, "broken_count" | "problem_count" | "wrong_key">;

/** A signing key that is not the log's counts among the problems, but is no damage to the history. */
export function damageCount({ broken_count, problem_count, wrong_key }: Counts): number {
  return broken_count + problem_count - (wrong_key ? 1 : 0);
}

/** Empty if the verification found neither damage nor a wrong key. */
export function nextStepAfter(counts: Counts): string {
  return adviceOn({ isDamaged: damageCount(counts) > 0, isWrongKey: counts.wrong_key });
}
