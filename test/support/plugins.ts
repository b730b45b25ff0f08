// Vite plugins for the tests that run in workerd.
import { mkdir, readdir } from "node:fs/promises";
import { basename, dirname, relative, resolve, sep } from "node:path";
import { build } from "esbuild";
import type { Plugin } from "vitest/config";
import { WORKER_BUILD } from "../../scripts/worker-build.ts";
import { writeWhole } from "../../src/cli/files.ts";

const BUNDLE = resolve("node_modules/.cache/cairn/source.mjs");
const ESM = { ...WORKER_BUILD, bundle: true, format: "esm", write: false, minify: false } as const;

/** The path within src of a module of the Worker. */
function sourceName(path: string): string | undefined {
  const name = relative("src", path).replaceAll(sep, "/");
  return /^(?!\.\.|cli\/).*\.tsx?$/.test(name) ? name : undefined;
}

/** One file that exports each module of the Worker under its path. */
async function bundleSource(): Promise<void> {
  const names = (await readdir("src", { recursive: true })).flatMap((path) => sourceName(resolve("src", path)) ?? []);
  const exported = names.map((name) => `export * as "${name}" from "./${name}";`);
  // The entry point comes first, so that modules start in the same order as in a deployment.
  const stdin = { contents: ['import "./worker.ts";', ...exported].join("\n"), resolveDir: "src" };
  const { outputFiles } = await build({ ...ESM, stdin, outfile: BUNDLE, sourcemap: "linked", sourcesContent: false });
  await mkdir(dirname(BUNDLE), { recursive: true });
  for (const { path, contents } of outputFiles) await writeWhole(path, contents);
}

/**
 * Answers each import from src out of one bundle, which workerd loads by itself. Through Vite, the modules arrive
 * one at a time, and each use of an import is a call. Watch mode keeps that way, since it must see each file.
 */
export function bundledSource(): Plugin {
  let isWatching = false;
  let bundled: Promise<void> | undefined;
  return {
    name: "cairn:bundled-source",
    enforce: "pre",
    configureVitest({ vitest }) {
      isWatching = vitest.config.watch;
    },
    async load(id) {
      const name = sourceName(id);
      if (isWatching || !name || id.startsWith("\0")) return undefined;
      bundled ??= bundleSource();
      await bundled;
      const { metafile } = await build({
        ...ESM,
        entryPoints: [id],
        bundle: false,
        external: [],
        alias: {},
        metafile: true,
      });
      const exports = Object.values(metafile.outputs).flatMap((output) => output.exports);
      return [
        'import { createRequire } from "node:module";',
        `const source = createRequire(${JSON.stringify(BUNDLE)})("./${basename(BUNDLE)}")["${name}"];`,
        ...exports.map((key) => `const _${key} = source.${key}; export { _${key} as ${key} };`),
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
