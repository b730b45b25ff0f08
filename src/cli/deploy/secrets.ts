// The secrets that a deployment lacks. Each is in a private file before it goes anywhere, and a later run takes it from there.
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { generateKey } from "../../core/proof/note.ts";
import { ADMIN_TOKEN_FILE, keptSecret, newAdminToken, SIGNING_KEY_FILE, uniqueOrigin } from "../common/data-folder.ts";
import { CliError, EXIT } from "../common/output.ts";
import { configPath } from "../common/user-files.ts";
import { bindingOf, type Worker } from "./worker.ts";

const SECRETS = {
  CAIRN_ADMIN_TOKEN: { file: ADMIN_TOKEN_FILE, generate: newAdminToken },
  CAIRN_SIGNING_KEY: {
    file: SIGNING_KEY_FILE,
    generate: async (): Promise<string> => (await generateKey(uniqueOrigin())).signingKey,
  },
};

export type SecretName = keyof typeof SECRETS;

/** One for each database, because a key must never sign a second log that took the name of a deleted one. */
export function secretsFolder(name: string, databaseId: string): string {
  return configPath("deployments", name, databaseId);
}

export function missingSecrets(worker: Worker | undefined): SecretName[] {
  return (Object.keys(SECRETS) as SecretName[]).filter((name) => !bindingOf(worker, name));
}

/** For a database with history, whose log no new key could sign. */
export function requireSavedKey(folder: string): void {
  const path = join(folder, SIGNING_KEY_FILE);
  if (existsSync(path)) return;
  throw new CliError(
    EXIT.usage,
    `The database holds history, but the Worker has no signing key. Put the key in ${path}, readable by you alone, and deploy again. ` +
      "If it is lost, save the output of `cairn keygen` there, deploy, and as an admin POST /v1/log/restart.",
  );
}

export async function savedSecrets(folder: string, names: SecretName[]): Promise<Record<string, string>> {
  const secrets: Record<string, string> = {};
  for (const name of names) {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const path = join(folder, SECRETS[name].file);
    secrets[name] = await keptSecret(path, SECRETS[name].generate);
    if (!secrets[name]) throw new CliError(EXIT.usage, `${path} is empty. Put ${name} in it, or delete it.`);
  }
  return secrets;
}
