// What each folder of src may import, and who may read history.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { expect, it } from "vitest";

/** A file imports only from its own folder and those above it in this list. It belongs to the longest name that it starts with. */
const FOLDERS = [
  "schema",
  "core/proof",
  "core/model",
  "core/platform",
  "core/history",
  "core/ledger",
  "core/log",
  "core/operation",
  "core/projects",
  "core/access",
  "core/ci",
  "core/pulls",
  "core/sessions",
  "core/tasks/readiness",
  "core/tasks/reading",
  "core/tasks/plans",
  "core/tasks/writer",
  "core/tasks/operations",
  "core/audit",
  "core/backup",
  "core/repair",
  "core/transcripts",
  "core/pages",
  "core/search",
  "core/activity",
  "core/insights",
  "core/service",
  "routes",
  "worker.ts",
  "cli/common",
  "cli/server",
  "cli/deploy",
  "cli/audit",
  "cli/admin",
  "cli/ci",
  "cli/import",
  "cli/terminal",
  "cli/agent/programs",
  "cli/agent/capture",
  "cli/agent/setup",
  "cli/agent",
  "cli/work",
  "cli/why",
  "cli/report",
  "cli/main.ts",
];

/** These run in the Worker and in the command alike, and are all that the command takes from the Worker. */
const SHARED = ["schema", "core/proof", "core/model"];

const FILES = readdirSync("src", { recursive: true })
  .map((path) => path.replaceAll("\\", "/"))
  .filter((path) => /\.tsx?$/.test(path))
  .map((path) => {
    const text = readFileSync(`src/${path}`, "utf8");
    const imports = [...text.matchAll(/(?:from |import\(?\s?)"([^"]+)"/g)].map(([, name]) => name);
    const files = imports.flatMap((name) => (/^\..*\.tsx?$/.test(name) ? posix.join(posix.dirname(path), name) : []));
    return { path, text, files, packages: imports.filter((name) => !name.startsWith(".")) };
  });

const folderOf = (path) => FOLDERS.find((folder) => path === folder || path.startsWith(`${folder}/`));
const within = (path, ...folders) => folders.some((folder) => path === folder || path.startsWith(`${folder}/`));

/** Each import of a file, or of a package, for which `isWrong` holds. */
const offending = (sort, isWrong) =>
  FILES.flatMap((file) =>
    file[sort].flatMap((name) => (isWrong(file.path, name) ? `${file.path} imports ${name}` : [])),
  );

it("has each file in a listed folder, which imports only those above it", () => {
  expect(FILES.filter(({ path }) => !folderOf(path)).map(({ path }) => path)).toEqual([]);
  expect(offending("files", (path, name) => FOLDERS.indexOf(folderOf(name)) > FOLDERS.indexOf(folderOf(path)))).toEqual(
    [],
  );
});

it("keeps the command, the Worker and what they share apart", () => {
  expect([
    ...offending("files", (path, name) => within(path, "cli") && !within(name, "cli", ...SHARED)),
    ...offending("files", (path, name) => within(path, "core/proof") && !within(name, "core/proof")),
    ...offending("packages", (path, name) => name.startsWith("node:") && !within(path, "cli")),
    ...offending("packages", (path, name) => name.startsWith("cloudflare:") && within(path, "cli", ...SHARED)),
    ...offending("packages", (path, name) => name.startsWith("hono") && !within(path, "routes")),
  ]).toEqual([]);
});

it("lets routes reach storage only through operations", () => {
  const features = ["projects", "sessions", "tasks", "audit", "pages", "search", "activity"].map(
    (name) => `core/${name}`,
  );
  const isOperations = (name) => /operations(\/\w+)?\.ts$/.test(name);
  expect([
    ...offending("files", (path, name) => within(path, "routes") && within(name, ...features) && !isOperations(name)),
    ...offending(
      "files",
      (path, name) =>
        within(path, "routes") && within(name, "core/history", "core/ledger", "core/log", "core/platform/database.ts"),
    ),
    ...offending(
      "packages",
      (path, name) => name.startsWith("drizzle-orm") && within(path, "routes", "core/proof", "core/model"),
    ),
  ]).toEqual([]);
});

it("has no circle of imports", () => {
  const left = new Map(FILES.map(({ path, files }) => [path, files]));
  const importsOne = (path) => left.get(path).some((name) => left.has(name));
  const isImported = (path) => [...left.values()].some((files) => files.includes(path));
  // What is left once no file is at an end any more lies on a circle.
  for (let size = Infinity; left.size < size; ) {
    size = left.size;
    for (const path of left.keys()) if (!importsOne(path) || !isImported(path)) left.delete(path);
  }
  expect([...left.keys()]).toEqual([]);
});

it("reads history only through core/history", () => {
  const NAMES_A_TABLE =
    /\b(FROM|JOIN|INTO|UPDATE)\s+(main\.)?"?(ledger|thought_records)\b|import \{[^}]*\b(ledger|thoughtRecords)\b[^}]*\} from "[./]+schema\/tables/;
  const BUILDS_READER_SQL = /\b(LINES|selectLines|selectRecords|ENTRY_COLUMNS)\b/;
  const naming = FILES.filter(
    ({ path, text }) => !within(path, "core/history") && (NAMES_A_TABLE.test(text) || BUILDS_READER_SQL.test(text)),
  );
  // The first asks only whether it is empty, and the last narrows every table to a scope. The others write it.
  expect(naming.map(({ path }) => path).sort()).toEqual([
    "cli/deploy/database.ts",
    "core/audit/restore/rows.ts",
    "core/ledger/erase.ts",
    "core/ledger/inserts.ts",
    "core/ledger/mend.ts",
    "core/platform/scoped-database.ts",
  ]);
});
