import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { serverRoot } from "../../common/api.ts";
import { refuseToKeepJwt } from "../../common/job-token.ts";
import { keptLogin, type Login, loginPath } from "../../common/kept-login.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../../common/output.ts";
import { keep } from "../../common/user-files.ts";
import { tokenFromBrowser } from "./browser-login.ts";
import { describeKeyChange, identify } from "./identity.ts";

interface Options extends JsonOption {
  browser?: boolean;
  paste?: boolean;
  timeout: number;
}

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

export async function login(address: string, options: Options): Promise<void> {
  const url = serverRoot(address).origin;
  const usesBrowser = options.browser || (process.stdin.isTTY && !options.paste);
  const token = usesBrowser ? await tokenFromBrowser(url, options.timeout) : (await askForToken()).trim();
  if (!token) throw new CliError(EXIT.usage, "No token was given. Pipe one to this command, or add --browser.");
  refuseToKeepJwt(token);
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
