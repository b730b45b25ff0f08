// Asks a server who a token is, and which key its log has.
import { callApi, type ServerOptions } from "../../common/api.ts";
import { read } from "../../common/client.ts";

export interface Identity {
  actor: string;
  role: string;
  key: string;
}

export async function identify(server: ServerOptions): Promise<Identity> {
  const { actor, role } = await read<Identity>(server, "/ping");
  return { actor, role, key: (await (await callApi(server, "GET", "/log/key")).text()).trim() };
}

export async function storesTranscripts(server: ServerOptions): Promise<boolean> {
  return (await read<{ transcripts?: boolean }>(server, "/status")).transcripts === true;
}

export const TRANSCRIPTS_OFF =
  "The server stores no transcripts, since it is an older release or has no FILES bucket. Parts wait in the spool.";

export function describeKeyChange(kept: string, now: string): string {
  return `The log's key has changed from ${kept} to ${now}. Ask an admin whether the log was restarted or restored.`;
}
