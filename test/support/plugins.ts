// A Vite plugin for the tests that run in workerd.
import { mkdir, readdir } from "node:fs/promises";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { build } from "esbuild";
import type { Plugin } from "vitest/config";
import { WORKER_BUILD } from "../../scripts/worker-build.ts";
import { writeWhole } from "../../src/cli/common/files.ts";

type ExportNames = Record<string, string[]>;

const BUNDLE = resolve("node_modules/.cache/cairn/source.mjs");
const PACKAGE_PREFIX = "\0package:";

/** The packages that tests import in workerd. */
export const TEST_PACKAGES = [
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/sdk/client/index.js",
  "@modelcontextprotocol/sdk/client/streamableHttp.js",
  "@modelcontextprotocol/sdk/validation/cfworker",
  "@cloudflare/workers-oauth-provider",
  "@cfworker/json-schema",
  "fast-check",
];

/** The path from src to a module of the Worker. */
function sourceName(path: string): string | undefined {
  const name = relative("src", path).replaceAll(sep, "/");
  return /^(?!\.\.|cli\/).*\.tsx?$/.test(name) ? `./${name}` : undefined;
}

/** One file that exports each module of the Worker, and each of the tests' packages, under its name. */
async function writeBundle(modules: string[]): Promise<void> {
  const exported = modules.map((name) => `export * as "${name}" from "${name}";`);
  // The entry point comes first, so that modules start in the same order as in a deployment.
  const stdin = { contents: ['import "./worker.ts";', ...exported].join("\n"), resolveDir: "src" };
  const { outputFiles } = await build({
    ...WORKER_BUILD,
    stdin,
    bundle: true,
    format: "esm",
    minify: false,
    write: false,
    outfile: BUNDLE,
    sourcemap: "linked",
    sourcesContent: false,
  });
  await mkdir(dirname(BUNDLE), { recursive: true });
  for (const { path, contents } of outputFiles) await writeWhole(path, contents);
}

/** The names that each module exports. esbuild lists them only for entry points, so this is a build of its own. */
async function listExports(modules: string[]): Promise<ExportNames> {
  const { metafile } = await build({
    ...WORKER_BUILD,
    absWorkingDir: resolve("src"),
    entryPoints: modules.map((name, index) => ({ in: name, out: String(index) })),
    bundle: true,
    splitting: true,
    format: "esm",
    write: false,
    outdir: "unwritten",
    metafile: true,
  });
  return Object.fromEntries(modules.map((name, index) => [name, metafile.outputs[`unwritten/${index}.js`].exports]));
}

async function bundleSource(): Promise<ExportNames> {
  const sources = (await readdir("src", { recursive: true })).flatMap((path) => sourceName(resolve("src", path)) ?? []);
  const modules = [...sources, ...TEST_PACKAGES];
  const [exportNames] = await Promise.all([listExports(modules), writeBundle(modules)]);
  return exportNames;
}

/** One for all projects, which would otherwise write the same file at the same time. */
let bundled: Promise<ExportNames> | undefined;

/**
 * Answers each import from src or of a package out of one bundle, which workerd loads by itself. Through Vite, the
 * modules arrive one at a time, and each use of an import is a call. Watch mode keeps that way, since it must see each file.
 */
export function bundledSource(): Plugin {
  let isWatching = false;
  return {
    name: "cairn:bundled-source",
    enforce: "pre",
    configureVitest({ vitest }) {
      isWatching = vitest.config.watch;
    },
    resolveId(name) {
      return !isWatching && TEST_PACKAGES.includes(name) ? PACKAGE_PREFIX + name : undefined;
    },
    async load(id) {
      const name = id.startsWith(PACKAGE_PREFIX) ? id.slice(PACKAGE_PREFIX.length) : sourceName(id);
      if (isWatching || !name) return undefined;
      bundled ??= bundleSource();
      const exportNames = (await bundled)[name];
      return [
        'import { createRequire } from "node:module";',
        `const source = createRequire(${JSON.stringify(BUNDLE)})("./${basename(BUNDLE)}")["${name}"];`,
        ...exportNames.map((each) => `const $${each} = source.${each}; export { $${each} as ${each} };`),
      ].join("\n");
    },
  };
}
