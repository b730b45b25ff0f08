// Cairn's entries in a program's user-level settings: one MCP server, and a hook for each event.
import { shellQuoted } from "../../../core/model/shell.ts";
import type { Connection } from "../capture/connection.ts";
import type { Foreign, Program } from "../programs/program.ts";
import { SettingsFile } from "./settings-file.ts";

export const HOOK_SCRIPT = "cairn-hook.cjs";

export interface Settings {
  hooks: SettingsFile;
  mcp: SettingsFile;
}

/** Throws if either file cannot be read. */
export function openSettings(program: Program): Settings {
  const paths = program.paths();
  const hooks = new SettingsFile(paths.hooks);
  const mcp = paths.mcp === paths.hooks ? hooks : new SettingsFile(paths.mcp);
  for (const file of [hooks, mcp]) file.get();
  return { hooks, mcp };
}

/** The place of Cairn's hook among those of an event, wherever Cairn was installed at the time. */
function findHook(file: SettingsFile, event: string): [group: number, position: number] | undefined {
  for (const [group, { hooks = [] }] of (file.get("hooks", event) ?? []).entries()) {
    const position = hooks.findIndex(({ command }: Foreign) => command?.includes(HOOK_SCRIPT));
    if (position !== -1) return [group, position];
  }
  return undefined;
}

/** With one of these from an older entry, a program would reach another server, use another token or fail to start. */
const OTHER_ROUTES = ["type", "url", "command", "args", "env", "env_vars", "cwd", "bearer_token_env_var"];

function serverEntry(program: Program, older: Foreign, { url, token }: Connection): object {
  const kept = Object.entries(older).filter(([name]) => !OTHER_ROUTES.includes(name));
  // Headers that were meant for another server can hold its secrets.
  const isSameServer = String(older.httpUrl ?? older.url).startsWith(`${url}/`);
  const headers = { ...(isSameServer && (older.headers ?? older.http_headers)), Authorization: `Bearer ${token}` };
  return { ...Object.fromEntries(kept), ...program.serverEntry(`${url}/mcp?tools=work&view=brief`, headers) };
}

/** Sets only Cairn's own keys, so that what a person added to its entries stays. */
export function addEntries(program: Program, { hooks, mcp }: Settings, connection: Connection): void {
  mcp.set([program.serversKey, "cairn"], serverEntry(program, mcp.get(program.serversKey, "cairn") ?? {}, connection));
  const command = `${connection.hook.map(shellQuoted).join(" ")} ${program.name}`;
  for (const event of Object.keys(program.moments)) {
    const group = { matcher: program.matchers?.[event], hooks: [{ type: "command", command }] };
    const found = findHook(hooks, event);
    if (found) hooks.set(["hooks", event, found[0], "hooks", found[1], "command"], command);
    else hooks.set(["hooks", event, hooks.get("hooks", event)?.length ?? 0], group);
  }
}

export function removeEntries(program: Program, { hooks, mcp }: Settings): void {
  for (const event of Object.keys(program.moments)) {
    const found = findHook(hooks, event);
    if (!found) continue;
    const group = ["hooks", event, found[0]];
    hooks.remove(hooks.get(...group, "hooks").length === 1 ? group : [...group, "hooks", found[1]]);
  }
  mcp.remove([program.serversKey, "cairn"]);
}

/** Returns the paths of the files that changed. */
export async function saveSettings({ hooks, mcp }: Settings): Promise<string[]> {
  const changed = [...new Set([mcp, hooks])].filter((file) => file.isChanged);
  for (const file of changed) await file.save({ holdsToken: file === mcp });
  return changed.map(({ path }) => path);
}
