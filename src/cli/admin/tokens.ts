import type { CreatedToken, RevokedToken, TokenInfo } from "../../schema/access.ts";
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

interface CreateOptions extends Options {
  role: string;
  expiresAt?: string;
  project?: string[];
  invite?: true;
  owner?: string;
  issuer?: string;
  claim?: Record<string, string>;
}

/** Only the secret or the link goes to standard output, so that a script can take it. */
function printSecret(options: Options, done: string, made: CreatedToken): void {
  const { token, invite_url } = made;
  const next = invite_url
    ? "Send them this link, which works once, within a week:"
    : token
      ? "Its token is shown only now:"
      : "It needs no secret.";
  if (!options.json) printLines([`${done} ${next}`], process.stderr);
  printResult(options, made, [invite_url ?? token ?? []].flat());
}

export async function createToken(name: string, options: CreateOptions): Promise<void> {
  const { role, expiresAt: expires_at, project: projects, invite, owner, issuer, claim } = options;
  const identity = (issuer ?? claim) && { issuer, claims: claim ?? {} };
  // Asked first, so that no failure can come between making the secret and showing it.
  const unknown = await findUnknownProjects(options, projects);
  const body = { name, role, expires_at, projects, invite, owner, identity };
  const created: CreatedToken = await (await callApi(options, "POST", "/tokens", body)).json();
  printLines(
    unknown.map(
      (id) => `Warning: no task or policy names the project ${JSON.stringify(id)}. For several, repeat --project.`,
    ),
    process.stderr,
  );
  const scope = describeScope(created.projects?.map((id) => JSON.stringify(id)));
  printSecret(options, `Created ${created.name} (${created.role}${scope}).`, created);
}

export async function rotateToken(name: string, options: Options): Promise<void> {
  const rotated: CreatedToken = await (
    await callApi(options, "POST", `/tokens/${encodeURIComponent(name)}/rotate`)
  ).json();
  printSecret(options, `The old way in as ${rotated.name} ends within 5 seconds.`, rotated);
}

function describeHolder({
  holder,
  owner,
  identity,
  issuer,
  invite_expires_at,
  created_by,
  created_at,
}: TokenInfo): string {
  return [
    invite_expires_at ? `a person, invited until ${invite_expires_at}` : holder && `a ${holder}`,
    (identity ?? issuer) && `of ${identity?.issuer ?? issuer}`,
    owner && `owned by ${owner}`,
    // A server of release 1.1 does not say.
    created_by && `made by ${created_by} on ${created_at.slice(0, 10)}`,
  ]
    .flatMap((part) => (part ? `, ${part}` : []))
    .join("");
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
      `${token.name.padEnd(width)}  ${token.role.padEnd(7)}  ${describeState(token)}${describeScope(token.projects)}${describeHolder(token)}`,
  );
  printResult(
    options,
    { tokens },
    rows.length > 0 ? rows : ["No tokens yet. Make one with `cairn token create NAME`."],
  );
}

export async function revokeToken(name: string, options: Options): Promise<void> {
  const revoked: RevokedToken = await (await callApi(options, "DELETE", `/tokens/${encodeURIComponent(name)}`)).json();
  const { owned_tokens = [], held_tasks = [] } = revoked;
  printResult(options, revoked, [
    `Revoked ${revoked.name}. It stops working within 5 seconds.`,
    ...(owned_tokens.length > 0 ? [`So do the tokens that it owned: ${owned_tokens.join(", ")}.`] : []),
    ...held_tasks.map(({ id, actor }) => `${actor} still holds ${id}. To free it: cairn release ${id} --force`),
  ]);
}
