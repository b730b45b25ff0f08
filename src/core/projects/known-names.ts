// Projects, labels and checks begin when something names them, so a slip of the keyboard makes a new one.

import { type SQL, sql } from "drizzle-orm";
import { recentCheckNames } from "../history/sql.ts";
import { quote } from "../model/failure.ts";
import type { Caller } from "../operation/operation.ts";
import { select } from "../platform/database.ts";
import { readProjectIds } from "./names.ts";

export const NAME_KINDS = ["project", "label", "check"] as const;
export type NameKind = (typeof NAME_KINDS)[number];
export type Names = Partial<Record<NameKind, string[]>>;

export interface NewName {
  kind: NameKind;
  name: string;
  /** Why it looks like a slip, if it does. */
  doubt?: string;
}

type Reader = Pick<Caller, "workspace" | "principal">;

const MAX_KNOWN = 500;
const RECENT_ENTRIES = 1000;

async function readNames({ workspace }: Reader, query: SQL): Promise<string[]> {
  return (await select<{ name: unknown }>(workspace, query)).flatMap(({ name }) =>
    typeof name === "string" ? name : [],
  );
}

/** Under a scope SQLite cannot step through the index, so only the first rows are read. */
function labelsQuery(isScoped: boolean): SQL {
  if (isScoped) return sql`SELECT DISTINCT label AS name FROM (SELECT label FROM labelled LIMIT ${MAX_KNOWN})`;
  return sql`WITH RECURSIVE next(name) AS (SELECT min(label) FROM labelled
    UNION ALL SELECT (SELECT min(label) FROM labelled WHERE label > next.name) FROM next WHERE name IS NOT NULL LIMIT ${MAX_KNOWN})
    SELECT name FROM next`;
}

/** The projects, the labels of open tasks, or the checks that are required or were lately reported. */
export async function readKnownNames(reader: Reader, kind: NameKind): Promise<string[]> {
  const { workspace, principal } = reader;
  const scope = principal.projects;
  if (kind === "project") return scope ?? readProjectIds(workspace, "", MAX_KNOWN);
  if (kind === "label") return readNames(reader, labelsQuery(Boolean(scope)));
  const checks = await readNames(
    reader,
    sql`SELECT value AS name FROM projects, json_each(iif(json_valid(required_checks), required_checks, '[]'))
      UNION ${recentCheckNames(RECENT_ENTRIES)} LIMIT ${MAX_KNOWN}`,
  );
  return [...new Set([...workspace.settings.requiredChecks(), ...checks])];
}

/** Most writes name what exists, and an index says so without reading the other names. */
function readUnused(reader: Reader, kind: NameKind, names: string[]): Promise<string[]> | string[] {
  if (names.length === 0 || kind === "check") return names;
  const isUsed =
    kind === "label"
      ? sql`EXISTS (SELECT 1 FROM labelled WHERE label = sent.value)`
      : sql`EXISTS (SELECT 1 FROM tasks WHERE project_id = sent.value) OR EXISTS (SELECT 1 FROM projects WHERE projects.id = sent.value)`;
  return readNames(
    reader,
    sql`SELECT sent.value AS name FROM json_each(${JSON.stringify(names)}) sent WHERE NOT (${isUsed})`,
  );
}

/** What is left without case, spacing, punctuation between words, and a plural's ending. */
function outline(name: string): string {
  return name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s._\-\p{Default_Ignorable_Code_Point}]/gu, "")
    .replace(/(?<=...)s$/, "");
}

function doubtAbout(kind: NameKind, name: string, known: string[]): string | undefined {
  const alike = known.find((each) => outline(each) === outline(name));
  if (alike !== undefined) return `Did you mean ${quote(alike)}?`;
  // A matrix job has commas of its own, as in "test (linux, 22)".
  if (/[,;]/.test(name.replace(/\([^()]*\)/g, ""))) return `It counts as one ${kind}, not as a list.`;
  return name === name.trim() ? undefined : "It begins or ends with white space.";
}

export async function findNewNames(reader: Reader, names: Names): Promise<NewName[]> {
  const ofKind = async (kind: NameKind): Promise<NewName[]> => {
    const unused = await readUnused(reader, kind, [...new Set(names[kind])]);
    const known = unused.length > 0 ? await readKnownNames(reader, kind) : [];
    return unused
      .filter((name) => !known.includes(name))
      .map((name) => ({ kind, name, doubt: doubtAbout(kind, name, known) }));
  };
  return (await Promise.all(NAME_KINDS.map(ofKind))).flat();
}

/** Looks before the write, since after it no name is new. */
export async function withWarnings<Result extends object>(
  reader: Reader,
  names: Names,
  write: () => Promise<Result>,
): Promise<Result & { warnings?: string[] }> {
  const warnings = (await findNewNames(reader, names)).flatMap(({ kind, name, doubt }) =>
    doubt ? `The ${kind} ${quote(name)} is new. ${doubt}` : [],
  );
  return { ...(await write()), ...(warnings.length > 0 && { warnings }) };
}
