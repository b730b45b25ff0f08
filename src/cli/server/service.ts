// The process that `cairn serve` starts. It holds the data folder, and runs workerd, the migrations and the cron.
import { EventEmitter, once } from "node:events";
import { join, resolve } from "node:path";
import { PassThrough, type Readable } from "node:stream";
import { shellQuoted } from "../../core/model/shell.ts";
import { ADMIN_TOKEN_FILE, localSettings } from "../common/data-folder.ts";
import { reportFailure } from "../common/failure.ts";
import { CliError, EXIT, printLines, printResult } from "../common/output.ts";
import { runCron } from "./control.ts";
import { lockFolder } from "./folder-lock.ts";
import { launch, localUrl, migrate, runtimeOptions } from "./runtime.ts";
import type { ServeOptions } from "./serve.ts";
import { withStartGate } from "./start-gate.ts";

const CRON_INTERVAL_MS = 60_000;

function announce(options: ServeOptions, url: string): void {
  const tokenFile = process.env.CAIRN_ADMIN_TOKEN ? undefined : join(resolve(options.data), ADMIN_TOKEN_FILE);
  const readToken = tokenFile && `cat ${shellQuoted(tokenFile)}`;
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
      "Connect an agent, with a token of its own (also codex or gemini):",
      `  npx cairn connect claude --url ${url} --data ${shellQuoted(resolve(options.data))}`,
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
    const health = await runtime.dispatchFetch(`${origin}/health`);
    if (!health.ok) printLines([`Warning: ${((await health.json()) as { message: string }).message}`], process.stderr);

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

const given: ServeOptions = JSON.parse(process.argv[2] as string);
await runService(given).catch((thrown: unknown) => reportFailure(thrown, given));
// The channel to the parent, or a half-started Miniflare, would keep this process alive.
setImmediate(() => process.exit());
