import { fileURLToPath } from "node:url";
import type { BuildOptions } from "esbuild";

const WITHOUT_AJV = fileURLToPath(new URL("../src/routes/without-ajv.ts", import.meta.url));

/** How code for workerd is bundled. wrangler.toml asks the same of wrangler. */
export const WORKER_BUILD: BuildOptions = {
  // The conditions that wrangler resolves packages by.
  conditions: ["workerd", "worker", "browser"],
  external: ["cloudflare:*"],
  target: "es2024",
  minify: true,

  alias: { ajv: WITHOUT_AJV, "ajv-formats": WITHOUT_AJV },
};
