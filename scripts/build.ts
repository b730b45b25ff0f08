// Bundles the Worker and the command into dist/.
import { mkdir } from "node:fs/promises";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { writeWhole } from "../src/cli/common/files.ts";
import { WORKER_BUILD } from "./worker-build.ts";

/** For the stack frames in the Worker's log, which point into minified code. */
const SOURCE_MAP: BuildOptions = { sourcemap: "external", sourcesContent: false };

const FOR_NODE: BuildOptions = { platform: "node", target: "node20", packages: "external" };

/** The scanner imports a large parser of key files on demand. The hook gives it only text. */
const WITHOUT_KEY_PARSER: Plugin = {
  name: "without-key-parser",
  setup: ({ onResolve }) =>
    onResolve({ filter: /./ }, ({ kind, importer }) =>
      kind === "dynamic-import" && importer.includes("@secretlint") ? { external: true } : undefined,
    ),
};

/** The hook runs on every step of an agent, and Node starts one file of CommonJS much sooner than many modules. */
const FOR_HOOK: BuildOptions = {
  ...FOR_NODE,
  format: "cjs",
  packages: "bundle",
  external: ["fs-native-extensions"],
  supported: { "dynamic-import": false },
  plugins: [WITHOUT_KEY_PARSER],
};

/** Written whole, because a running `npm start` or test may be reading the last build. */
async function bundle(outfile: string, options: BuildOptions): Promise<void> {
  const { outputFiles } = await build({ format: "esm", ...options, outfile, bundle: true, write: false });
  for (const { path, contents } of outputFiles) await writeWhole(path, contents, 0o755);
}

await mkdir("dist", { recursive: true });
await Promise.all([
  bundle("dist/worker.js", { ...WORKER_BUILD, ...SOURCE_MAP, entryPoints: ["src/worker.ts"] }),
  bundle("dist/cli.js", { ...FOR_NODE, entryPoints: ["src/cli/main.ts"] }),
  bundle("dist/service.js", { ...FOR_NODE, entryPoints: ["src/cli/server/service.ts"] }),
  bundle("dist/cairn-hook.cjs", { ...FOR_HOOK, entryPoints: ["src/cli/agent/hook.ts"] }),
  bundle("dist/background.js", { ...FOR_NODE, entryPoints: ["src/cli/agent/background.ts"] }),
]);
