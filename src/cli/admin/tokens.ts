import type { TokenInfo } from "../../schema/access.ts";
import { callApi, type ServerOptions } from "../common/api.ts";
import { type JsonOption, printLines, printResult } from "../common/output.ts";

type Options = ServerOptions & JsonOption;

/** Those of `names` that no task or policy names. */
async function findUnknownProjects(options: Options, names: string[] = []): Promise<string[]> {
  const unknown = new Set(names);
  for (let cursor: string | null = ""; cursor !== null && unknown.size > 0; ) {
    const after: string = cursor && `&cursor=${encodeURIComponent(cursor)}`;
    const page: { projects: { id: string }[]; next_cursor: string | null } = await (
      await callApi(options, "GET", `/projects?limit=500${after}`)
    ).json();
    for (const { id } of page.projects) unknown.delete(id);
    cursor = page.next_cursor;
  }
  return [...unknown];
}

export async function createToken(
  name: string,
  options: Options & { role: string; expiresAt?: string; project?: string[] },
): Promise<void> {
  const body = { name, role: options.role, expires_at: options.expiresAt, projects: options.project };
  // Asked first, so that no failure can come between making the secret and showing it.
  const unknown = await findUnknownProjects(options, options.project);
  const created: TokenInfo & { token: string } = await (await callApi(options, "POST", "/tokens", body)).json();
  printLines(
    unknown.map(
      (id) => `Warning: no task or policy names the project ${JSON.stringify(id)}. For several, repeat --project.`,
    ),
    process.stderr,
  );
  if (!options.json)
    printLines(
      [
        `Created ${created.name} (${created.role}${describeScope(created.projects?.map((id) => JSON.stringify(id)))}). Its token is shown only now:`,
      ],
      process.stderr,
    );
  printResult(options, created, [created.token]);
}

function describeScope(projects?: string[]): string {
  return projects ? `, only in ${projects.join(", ")}` : "";
}

function describeState({ revoked_at, expires_at }: TokenInfo): string {
  if (revoked_at) return `revoked ${revoked_at}`;
  if (!expires_at) return "active";
  return `${Date.parse(expires_at) <= Date.now() ? "expired" : "active until"} ${expires_at}`;
}

export async function listTokens(options: Options): Promise<void> {
  const { tokens }: { tokens: TokenInfo[] } = await (await callApi(options, "GET", "/tokens")).json();
  const width = Math.max(...tokens.map(({ name }) => name.length));
  const rows = tokens.map(
    (token) =>
      `${token.name.padEnd(width)}  ${token.role.padEnd(7)}  ${describeState(token)}${describeScope(token.projects)}`,
  );
  printResult(
    options,
    { tokens },
    rows.length > 0 ? rows : ["No tokens yet. Make one with `cairn token create NAME`."],
  );
}

export async function revokeToken(name: string, options: Options): Promise<void> {
  const revoked: TokenInfo = await (await callApi(options, "DELETE", `/tokens/${encodeURIComponent(name)}`)).json();
  printResult(options, revoked, [`Revoked ${revoked.name}. It stops working within 5 seconds.`]);
}
