import { generateKey } from "../../core/proof/note.ts";
import { uniqueOrigin } from "../common/data-folder.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../common/output.ts";

/** Only the private key goes to stdout, so that it can be piped into `wrangler secret put`. */
export async function keygen(name: string | undefined, options: JsonOption): Promise<void> {
  const { signingKey, verifierKey } = await generateKey(name ?? uniqueOrigin()).catch((error: Error) => {
    throw new CliError(EXIT.usage, `Cannot use that name: ${error.message}.`);
  });
  if (!options.json) printLines([`Verifier key, for your auditors: ${verifierKey}`], process.stderr);
  printResult(options, { signing_key: signingKey, verifier_key: verifierKey }, [signingKey]);
}
