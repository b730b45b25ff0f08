import type { GrantInfo, GrantList } from "../../schema/grants.ts";
import { callApi, type ServerOptions } from "../common/api.ts";
import { type JsonOption, printResult } from "../common/output.ts";

type Options = ServerOptions & JsonOption;

/** The name is quoted, since the client chose it. */
function describeHolder({ kind, client_name, redirect_host }: GrantInfo): string {
  return kind === "browser" ? "browser sign-in" : `OAuth client ${JSON.stringify(client_name)} at ${redirect_host}`;
}

export async function listGrants(options: Options): Promise<void> {
  const grants: GrantInfo[] = [];
  for (let cursor: string | null = ""; cursor !== null; ) {
    const page: GrantList = await (await callApi(options, "GET", `/grants${cursor && `?cursor=${cursor}`}`)).json();
    grants.push(...page.grants);
    cursor = page.next_cursor;
  }
  const width = Math.max(...grants.map(({ actor }) => actor.length));
  const rows = grants.map((grant) =>
    [
      grant.id,
      grant.actor.padEnd(width),
      grant.role.padEnd(7),
      `since ${grant.created_at}`,
      describeHolder(grant),
    ].join("  "),
  );
  printResult(
    options,
    { grants },
    rows.length > 0 ? rows : ["No browser is signed in, and no OAuth client is connected."],
  );
}

export async function revokeGrant(id: string, options: Options): Promise<void> {
  const ended: GrantInfo = await (await callApi(options, "DELETE", `/grants/${encodeURIComponent(id)}`)).json();
  printResult(options, ended, [`Ended ${ended.actor}'s ${describeHolder(ended)}. It stops working within 5 seconds.`]);
}
