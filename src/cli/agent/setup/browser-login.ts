// Gets a new token by way of a browser in which its owner is signed in.
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { hostname } from "node:os";
import open from "open";
import { randomHex, sha256Hex } from "../../../core/proof/hash.ts";
import { send } from "../../common/api.ts";
import { CliError, EXIT, printLines } from "../../common/output.ts";

/** The address is printed too, so a browser that does not start is no failure. */
async function openBrowser(address: string): Promise<void> {
  const name = process.env.BROWSER;
  const browser = await open(address, name ? { app: { name } } : {}).catch(() => undefined);
  browser?.on("error", () => undefined);
}

/** Any page can send a request to loopback, so one without the state is turned away and the wait goes on. */
function waitForCode(listener: Server, state: string, seconds: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const late = `No browser came back within ${seconds} seconds, so no token was made. If yours is on another machine, make a token there and use --paste.`;
    setTimeout(() => reject(new CliError(EXIT.unanswered, late)), seconds * 1000).unref();
    listener.on("request", ({ url = "" }, response) => {
      const query = new URLSearchParams(url.split("?")[1]);
      response.setHeader("Content-Type", "text/plain; charset=utf-8");
      if (query.get("state") !== state) return void response.writeHead(400).end("This is not the login that waits.\n");
      const code = query.get("code");
      response.end("You can close this page. Your terminal has the result.\n", () =>
        code ? resolve(code) : reject(new CliError(EXIT.unanswered, "The login was cancelled, so no token was made.")),
      );
    });
  });
}

export async function tokenFromBrowser(origin: string, seconds: number): Promise<string> {
  // A wrong address should fail now, and not after the wait.
  await (await send(new URL("/ui/sign-in", origin), {})).text();
  const [state, verifier] = [randomHex(16), randomHex(32)];
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  try {
    const query = new URLSearchParams({
      port: String((listener.address() as AddressInfo).port),
      state,
      challenge: await sha256Hex(verifier),
      machine: hostname().replace(/\..*/, ""),
    });
    const address = `${origin}/ui/login?${query}`;
    printLines(["Confirm in your browser. If none opens, go to this address:", address], process.stderr);
    const [code] = await Promise.all([waitForCode(listener, state, seconds), openBrowser(address)]);
    const body = new URLSearchParams({ code, verifier });
    return (await (await send(new URL("/ui/login/token", origin), { method: "POST", body })).json()).token;
  } finally {
    listener.close().closeAllConnections();
  }
}
