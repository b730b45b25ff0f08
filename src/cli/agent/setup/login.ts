import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { serverRoot } from "../../common/api.ts";
import { keptLogin, type Login, loginPath } from "../../common/kept-login.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../../common/output.ts";
import { keep } from "../../common/user-files.ts";
import { describeKeyChange, identify } from "./identity.ts";

async function askForToken(): Promise<string> {
  if (!process.stdin.isTTY) return text(process.stdin);
  const unseen = new Writable({ write: (_chunk, _encoding, done) => done() });
  const terminal = createInterface({ input: process.stdin, output: unseen, terminal: true });
  process.stderr.write("Paste an agent's or an auditor's token (it is not shown): ");
  return terminal.question("").finally(() => {
    terminal.close();
    process.stderr.write("\n");
  });
}

export async function login(address: string, options: JsonOption): Promise<void> {
  const url = serverRoot(address).origin;
  const token = (await askForToken()).trim();
  if (!token) throw new CliError(EXIT.usage, "No token was given. Paste one, or pipe it to this command.");
  const { actor, role, key } = await identify({ url, token });
  if (role !== "agent" && role !== "auditor") {
    throw new CliError(
      EXIT.usage,
      `This token has the role ${role}, and any agent's shell could use it from here. ` +
        "Log in with an agent's or an auditor's, from `cairn token create NAME`.",
    );
  }
  const before = keptLogin();
  if (before?.url === url && before.key !== key)
    printLines([`Warning: ${describeKeyChange(before.key, key)}`], process.stderr);
  keep(loginPath(), { url, token, key } satisfies Login);
  printResult(options, { url, actor, role, key, file: loginPath() }, [
    `Logged in to ${url} as ${actor} (${role}). The token is kept in ${loginPath()}.`,
    `The log's verifier key is ${key}`,
  ]);
}
