// Vite plugins for the tests that run in workerd.
import { mkdir, readdir } from "node:fs/promises";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { build } from "esbuild";
import type { Plugin } from "vitest/config";
import { WORKER_BUILD } from "../../scripts/worker-build.ts";
import { writeWhole } from "../../src/cli/common/files.ts";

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
async function bundleSource(): Promise<void> {
  const names = (await readdir("src", { recursive: true })).flatMap((path) => sourceName(resolve("src", path)) ?? []);
  const exported = [...names, ...TEST_PACKAGES].map((name) => `export * as "${name}" from "${name}";`);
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

/** One for all projects, which would otherwise write the same file at the same time. */
let bundled: Promise<void> | undefined;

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
      await bundled;
      return [
        'import { createRequire } from "node:module";',
        `const source = createRequire(${JSON.stringify(BUNDLE)})("./${basename(BUNDLE)}")["${name}"];`,
        // What Vite makes of `export * from`, which the language allows only for a module's name.
        "__vite_ssr_exportAll__(source);",
        "export default source.default;",
      ].join("\n");
    },
  };
}

/** The pool hangs up on workerd before it ends it, and workerd prints that as an exception. This only ends it. */
export function quietStop(): Plugin {
  return {
    name: "cairn:quiet-stop",
    configureVitest({ project: { config } }) {
      const { name, createPoolWorker } = config.poolRunner;
      config.poolRunner = {
        name,
        createPoolWorker(options) {
          const worker = createPoolWorker(options);
          const stop = worker.stop.bind(worker);
          worker.stop = () => {
            Reflect.deleteProperty(worker, "socket");
            return stop();
          };
          return worker;
        },
      };
    },
  };
}
