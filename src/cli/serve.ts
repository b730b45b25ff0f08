import { fork } from "node:child_process";
import { once } from "node:events";
import { EXIT, type JsonOption } from "./output.ts";

export interface ServeOptions extends JsonOption {
  host?: string;
  port: number;
  data: string;
}

/** The service runs in a child that stops when this process goes, so that even `kill -9` leaves no workerd behind. */
export async function serve(options: ServeOptions): Promise<void> {
  const child = fork(new URL("service.js", import.meta.url), [JSON.stringify(options)]);
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.connected && child.disconnect());
  const [code] = await once(child, "exit");
  process.exitCode = code ?? EXIT.unanswered;
}
