import { existsSync } from "node:fs";
import { counted } from "../../core/model/counted.ts";
import { type Checkpoint, decodeHashes, openCheckpoint, type Trust } from "../../core/proof/checkpoint.ts";
import { Contradiction, Unwitnessed } from "../../core/proof/damage.ts";
import { checkConsistency } from "../../core/proof/merkle.ts";
import { callApi, type ServerOptions } from "../common/api.ts";
import { blameServer } from "../common/failure.ts";
import { writeWhole } from "../common/files.ts";
import { type JsonOption, printResult } from "../common/output.ts";
import { describeWitnesses, openSavedCheckpoint, readTrust, type TrustOptions, withoutWitnesses } from "./trust.ts";

export interface WatchOptions extends ServerOptions, JsonOption, TrustOptions {
  state: string;
}

type Fetched = Checkpoint & { note: string };

async function fetchCheckpoint(options: WatchOptions, path: string, trust: Trust): Promise<Fetched> {
  const note = await (await callApi(options, "GET", path)).text();
  return { ...(await openCheckpoint(note, trust)), note };
}

async function isExtension(options: WatchOptions, earlier: Checkpoint, later: Checkpoint): Promise<boolean> {
  if (earlier.size === 0) return true;
  const { proof } = await (
    await callApi(options, "GET", `/log/consistency?from=${earlier.size}&to=${later.size}`)
  ).json();
  return checkConsistency(earlier, later, decodeHashes(proof));
}

async function requireExtension(options: WatchOptions, saved: Checkpoint, current: Checkpoint): Promise<void> {
  if (current.size < saved.size) {
    throw new Contradiction(`ROLLBACK: the log had ${saved.size} entries, and now has ${current.size}`, {
      index: current.size,
    });
  }
  if (!(await isExtension(options, saved, current))) {
    throw new Contradiction(
      `FORK: the log's first ${saved.size} entries are not those of the checkpoint in ${options.state}`,
    );
  }
}

/** An honest server has all that it signed before this call cosigned, or refuses. A busy one only covers more. */
async function fetchWitnessed(options: WatchOptions, trust: Trust, signed: Checkpoint): Promise<Fetched> {
  const cosigned = await fetchCheckpoint(options, "/log/checkpoint?witnessed=true", trust);
  if (cosigned.size < signed.size) {
    throw new Unwitnessed(
      `the log has ${counted(signed.size, "entry", "entries")}, but the server shows cosignatures for only the first ${cosigned.size}`,
    );
  }
  if (!(await isExtension(options, signed, cosigned))) {
    throw new Contradiction(`FORK: the witnesses cosigned another history than the log's ${signed.size} entries`);
  }
  return cosigned;
}

/** The saved checkpoint is replaced only when all is well, so after a failure it remains as evidence. */
async function compareWithSaved(options: WatchOptions): Promise<void> {
  const trust = await readTrust(options);
  const logOnly = withoutWitnesses(trust);
  const saved = existsSync(options.state) ? await openSavedCheckpoint(options.state, trust) : undefined;
  // The log's own word comes first. Witnesses refuse a fork, and that alone would look like an outage.
  let current = await fetchCheckpoint(options, "/log/checkpoint", logOnly);
  if (saved) await requireExtension(options, saved, current);
  // After a rollback of the database the log goes on serving its last good checkpoint. Its health tells.
  await callApi(options, "GET", "/status");
  if ("quorum" in trust && trust.quorum) current = await fetchWitnessed(options, trust, current);
  await writeWhole(options.state, current.note);

  const { origin, size, witnessed } = current;
  const entries = counted(size, "entry", "entries");
  printResult(options, { valid: true, origin, size, previous_size: saved?.size ?? null, witnessed }, [
    saved
      ? `Consistent: ${origin} has ${entries}, and extends the saved checkpoint of ${saved.size}.`
      : `First run: saved the checkpoint of ${origin}, at ${entries}, to ${options.state}. Keep that file between runs.`,
    ...describeWitnesses(options, witnessed),
  ]);
}

export function watch(options: WatchOptions): Promise<void> {
  return compareWithSaved(options).catch(blameServer);
}
