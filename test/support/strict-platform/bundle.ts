// Runs in Node: makes Miniflare's options for a Worker that may use the strict platform.
import { build } from "esbuild";
import type { WorkerOptions } from "miniflare";
import { WORKER_BUILD } from "../../../scripts/worker-build.ts";

type Bundle = Pick<WorkerOptions, "modules" | "compatibilityFlags"> & { script: string };

/** `source` is the entry point's text, whose imports start from `folder`. `flags` are the Worker's own. */
export async function bundled(source: string, folder: string, flags: string[] = []): Promise<Bundle> {
  const { outputFiles } = await build({
    ...WORKER_BUILD,
    external: [...(WORKER_BUILD.external ?? []), "node:async_hooks"],
    stdin: { contents: source, resolveDir: folder },
    bundle: true,
    format: "esm",
    write: false,
  });
  return { modules: true, script: outputFiles[0]?.text ?? "", compatibilityFlags: [...flags, "nodejs_als"] };
}
