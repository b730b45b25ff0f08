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

/** Sets only Cairn's own keys, so that what a person added to its entries stays. */
export function addEntries(program: Program, { hooks, mcp }: Settings, { url, token, hook }: Connection): void {
  const entry = program.serverEntry(`${url}/mcp?tools=work&view=brief`, { Authorization: `Bearer ${token}` });
  mcp.set([program.serversKey, "cairn"], { ...mcp.get(program.serversKey, "cairn"), ...entry });
  const command = `${hook.map(shellQuoted).join(" ")} ${program.name}`;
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
