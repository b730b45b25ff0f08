import type { Problem } from "../../schema/log.ts";
import { type ProjectRow, projects } from "../../schema/tables.ts";
import { among } from "../platform/database.ts";
import type { PageCheck } from "./page-check.ts";
import { readSignedRowProblems } from "./rows.ts";

export interface ShownProject {
  id: string;
  /** Absent if it has none, or if there are problems. */
  policy?: ProjectRow;
  problems: Problem[];
}

/** Each policy is compared with its entries first, so a damaged one is named and never parsed. */
export async function readShownProjects(page: PageCheck, ids: string[]): Promise<ShownProject[]> {
  const problems = await readSignedRowProblems(page, "project", ids);
  const policies = await page.workspace.db
    .select()
    .from(projects)
    .where(
      among(
        projects.id,
        ids.filter((id) => !problems.has(id)),
      ),
    );
  return ids.map((id) => ({
    id,
    policy: policies.find((policy) => policy.id === id),
    problems: problems.get(id) ?? [],
  }));
}
