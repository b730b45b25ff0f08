// Whom the commands that check history believe: a key, or a policy of logs and witnesses.

import { readFile } from "node:fs/promises";
import { type Checkpoint, openCheckpoint, type Trust } from "../../core/proof/checkpoint.ts";
import type { Witnessed } from "../../core/proof/cosignature.ts";
import { DamageFound, OtherKey } from "../../core/proof/damage.ts";
import { parseVerifier, type Verifier } from "../../core/proof/note.ts";
import { parsePolicy } from "../../core/proof/policy.ts";
import { callApi, type ServerOptions, serverRoot } from "../common/api.ts";
import { DEFAULT_DATA } from "../common/data-folder.ts";
import { DamagedCheckpoint } from "../common/failure.ts";
import { readNote } from "../common/files.ts";
import { keptLogin } from "../common/kept-login.ts";
import { CliError, EXIT } from "../common/output.ts";

export interface TrustOptions {
  key?: string;
  policy?: string;
}

export function readKey(text: string, flag = "--key"): Promise<Verifier> {
  return parseVerifier(text.trim()).catch((error: Error) => {
    throw new CliError(
      EXIT.usage,
      `${flag} is no verifier key: ${error.message}. Pass the text that GET /v1/log/key gives.`,
    );
  });
}

/** Given both, the checkpoint must satisfy both. */
export async function readTrust({ key, policy: path }: TrustOptions): Promise<Trust> {
  if (path === undefined) {
    if (key !== undefined) return readKey(key);
    throw new CliError(EXIT.usage, "Pass the log's verifier key with --key, or a policy with --policy.");
  }
  const unusable = (cause: string): CliError =>
    new CliError(EXIT.usage, `The policy ${path} cannot be used: ${cause}.`);
  const policy = await parsePolicy(await readFile(path, "utf8")).catch((error: Error) => {
    throw unusable(error.message);
  });
  if (!key) {
    if (policy.logs.length === 0) throw unusable('it names no log. Add a line "log KEY", or pass --key');
    return policy;
  }
  const log = await readKey(key);
  if (policy.logs.length > 0 && !policy.logs.some(({ verifierKey }) => verifierKey === log.verifierKey)) {
    throw unusable("none of its logs has the key in --key or CAIRN_VERIFIER_KEY");
  }
  return { ...policy, logs: [log] };
}

export const KEY_SOURCES = {
  given: "Checked with the key that you gave.",
  login: "Checked with the key that `cairn login` kept.",
  server:
    "Checked with the key that the server gave just now. To hold it to a key that you trust, pass --key or log in.",
};

export async function chooseTrust(
  options: ServerOptions & TrustOptions,
): Promise<{ trust: Trust; source: keyof typeof KEY_SOURCES }> {
  if (options.key || options.policy) return { trust: await readTrust(options), source: "given" };
  const login = options.data === DEFAULT_DATA ? keptLogin() : undefined;
  if (login?.url === serverRoot(options.url).origin)
    return { trust: await readKey(login.key, "The login's key"), source: "login" };
  const key = await (await callApi(options, "GET", "/log/key")).text();
  return { trust: await readKey(key, "The server's key"), source: "server" };
}

/** For a checkpoint that the auditor kept, which is evidence without any witness. */
export function withoutWitnesses(trust: Trust): Trust {
  return "quorum" in trust ? { ...trust, quorum: null } : trust;
}

export async function openSavedCheckpoint(path: string, trust: Trust): Promise<Checkpoint> {
  return openCheckpoint(await readNote(path), withoutWitnesses(trust)).catch((error: Error) => {
    if (!(error instanceof DamageFound)) throw error;
    const cause = `in ${path}, ${error.message}`;
    throw error instanceof OtherKey ? new OtherKey(cause) : new DamagedCheckpoint(cause);
  });
}

export function describeWitnesses({ policy }: TrustOptions, witnessed?: Witnessed): string[] {
  if (!witnessed) return policy === undefined ? [] : ["The policy asks for no witnesses, so none was checked."];
  const names = witnessed.witnesses.map(({ name }) => name).join(", ");
  return [`Cosigned by ${names}: all of it existed by ${witnessed.existed_by}.`];
}
