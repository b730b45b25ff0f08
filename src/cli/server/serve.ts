import { fork } from "node:child_process";
import { once } from "node:events";
import { EXIT, type JsonOption } from "../common/output.ts";

export interface ServeOptions extends JsonOption {
  host?: string;
  port: number;
  data: string;
}

/** The service runs in a child that stops when this process goes, so that even `kill -9` leaves no workerd behind. */
export async function serve(options: ServeOptions): Promise<void> {
  const child = fork(new URL("service.js", import.meta.url), [JSON.stringify(options)]);
  let wasAskedToStop = false;
  const stop = (): void => {
    wasAskedToStop = true;
    if (child.connected) child.disconnect();
  };
  process.on("SIGINT", stop).on("SIGTERM", stop);
  const [code] = await once(child, "exit");
  // Ctrl-C and service managers signal the child and workerd too, so the child's own code is then a matter of chance.
  process.exitCode = wasAskedToStop ? 0 : (code ?? EXIT.unanswered);
}
