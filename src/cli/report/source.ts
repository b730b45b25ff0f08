// Where a report's proofs come from. Whatever a source gives is checked before it is believed.

import type { Trust } from "../../core/proof/checkpoint.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, read, readList, taskPath } from "../common/client.ts";
import type { Coverage, Manifest } from "./folder.ts";

export const TOO_LARGE = Symbol("too large");

export interface Source {
  ids: string[];
  export?: Manifest["export"];
  prove(id: string): Promise<object | typeof TOO_LARGE>;
}

export async function askServer(server: ServerOptions, coverage: Coverage, trust: Trust): Promise<Source> {
  const { project_id, since, until } = coverage;
  const query = { project_id, finished_since: since, finished_until: until, include_deleted: true };
  const { items } = await readList<{ id: string }>(server, "/tasks", "tasks", query);
  const witnessed = "quorum" in trust && trust.quorum !== null ? true : undefined;
  return {
    ids: [...new Set(items.map(({ id }) => id))],
    prove: (id) =>
      read<object>(server, `${taskPath(id)}/proof`, { witnessed }).catch((error: unknown) => {
        if (codeOf(error) === "ERR_TOO_LARGE") return TOO_LARGE;
        throw error;
      }),
  };
}
