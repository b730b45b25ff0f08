import { fork } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join, resolve } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { runCron } from "./control.ts";
import { ADMIN_TOKEN_FILE, localSettings } from "./data-folder.ts";
import { lockFolder } from "./folder-lock.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "./output.ts";
import { launch, localUrl, migrate, runtimeOptions } from "./runtime.ts";
import { withStartGate } from "./start-gate.ts";

const CRON_INTERVAL_MS = 60_000;
const CHILD_FLAG = "CAIRN_SERVE_CHILD";

export interface ServeOptions extends JsonOption {
  host?: string;
  port: number;
  data: string;
}

function announce(options: ServeOptions, url: string): void {
  const tokenFile = process.env.CAIRN_ADMIN_TOKEN ? undefined : join(resolve(options.data), ADMIN_TOKEN_FILE);
  const readToken = tokenFile && `cat '${tokenFile.replaceAll("'", "'\\''")}'`;
  printResult(
    options,
    { url, mcp_url: `${url}/mcp`, data: resolve(options.data), admin_token_file: tokenFile ?? null },
    [
      `Cairn is running at ${url}`,
      "",
      `  Web view     ${url}/ui`,
      `  Data         ${resolve(options.data)}`,
      `  Admin token  ${readToken ?? "the value of CAIRN_ADMIN_TOKEN"}`,
      "",
      "Connect Claude Code:",
      `  claude mcp add --transport http cairn "${url}/mcp?view=brief" --header "Authorization: Bearer ${readToken ? `$(${readToken})` : "$CAIRN_ADMIN_TOKEN"}"`,
      "",
    ],
  );
}

async function runService(options: ServeOptions): Promise<void> {
  const data = resolve(options.data);
  const orphaned = Promise.resolve(process.connected && once(process, "disconnect")).then(() => "orphaned");
  await lockFolder(data);
  const events = new EventEmitter();
  const crashed = once(events, "stopped");
  const plain = await runtimeOptions({
    host: options.host,
    port: options.port,
    data,
    settings: await localSettings(data),
  });
  // Held back until the port is ours, because workerd reports a busy one with a stack trace.
  const complaints = new PassThrough({ highWaterMark: 1_000_000 });
  const runtime = launch({
    ...withStartGate(plain, once(events, "migrated")),
    handleRuntimeStdio(stdout: Readable, stderr: Readable) {
      stdout.on("close", () => events.emit("stopped")).pipe(process.stdout, { end: false });
      stderr.pipe(complaints, { end: false });
    },
  });
  try {
    const { origin } = await localUrl(runtime, options.host).catch((error: Error) => {
      if (/in use|EADDRINUSE/i.test(error.message))
        throw new CliError(EXIT.usage, `Port ${options.port} is in use. Stop what is on it, or pass another --port.`);
      process.stderr.write(complaints.read() ?? "");
      throw error;
    });
    complaints.pipe(process.stderr);
    await migrate(runtime);
    events.emit("migrated");
    announce(options, origin);
    const health = await fetch(`${origin}/health`);
    if (!health.ok) printLines([`Warning: ${(await health.json()).message}`], process.stderr);

    setInterval(
      () => runCron(runtime).catch((error: Error) => printLines([`Cron: ${error.message}`], process.stderr)),
      CRON_INTERVAL_MS,
    ).unref();
    if ((await Promise.race([orphaned, crashed])) !== "orphaned")
      throw new CliError(EXIT.unanswered, "workerd stopped.");
  } finally {
    await runtime.dispose().catch(() => undefined);
  }
}

/** The service runs in a child that stops when this process goes, so that even `kill -9` leaves no workerd behind. */
export async function serve(options: ServeOptions): Promise<void> {
  // The channel to the parent, or a half-started Miniflare, would keep the child alive after an error is printed.
  if (process.env[CHILD_FLAG]) return runService(options).finally(() => setImmediate(() => process.exit()));
  const child = fork(process.argv[1] as string, process.argv.slice(2), { env: { ...process.env, [CHILD_FLAG]: "1" } });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.connected && child.disconnect());
  const [code] = await once(child, "exit");
  process.exitCode = code ?? EXIT.unanswered;
}
