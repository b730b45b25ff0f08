import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { generateKey } from "./src/core/proof/note.ts";

// Keeps wrangler and Miniflare off the network.
Object.assign(process.env, {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
});

const TIMEOUTS = { testTimeout: 60_000, hookTimeout: 60_000 };

// workerd fetches modules one at a time. Bundled, these load in a second instead of ten.
const PREBUNDLE = {
  enabled: true,
  include: [
    "zod",
    "fast-check",
    ...["", "/d1", "/sqlite-core"].map((path) => `drizzle-orm${path}`),
    ...["", "/cookie", "/cors", "/html", "/route", "/jsx/jsx-runtime", "/jsx/jsx-dev-runtime"].map(
      (path) => `hono${path}`,
    ),
    ...[
      "server/index.js",
      "server/webStandardStreamableHttp.js",
      "types.js",
      "validation/cfworker",
      "client/index.js",
      "client/streamableHttp.js",
      "client/auth.js",
    ].map((path) => `@modelcontextprotocol/sdk/${path}`),
  ],
};

const bindings = {
  MIGRATIONS: await readD1Migrations("drizzle"),
  CAIRN_ADMIN_TOKEN: "test-admin-token",
  CAIRN_SIGNING_KEY: (await generateKey("cairn.test/log")).signingKey,
  CAIRN_GITHUB_SECRET: "It's a Secret to Everybody",
  CAIRN_GITLAB_SECRET: `whsec_${btoa("gitlab-test-secret-of-32-bytes!!")}`,
  CAIRN_WEBHOOK_SECRET: `whsec_${btoa("generic-test-secret-of-32-bytes!")}`,
};

function inWorkerd(name: string, ...include: string[]): TestProjectInlineConfiguration {
  const miniflare = { bindings, ratelimits: { TIGHT_LIMITER: { simple: { limit: 3, period: 60 as const } } } };
  return {
    plugins: [cloudflareTest({ wrangler: { configPath: "wrangler.toml" }, miniflare })],
    test: {
      name,
      include,
      setupFiles: ["test/support/setup.ts"],
      deps: { optimizer: { ssr: PREBUNDLE } },
      ...TIMEOUTS,
    },
  };
}

function inNode(name: string, include: string): TestProjectInlineConfiguration {
  return { test: { name, include: [include], ...TIMEOUTS } };
}

export default defineConfig({
  test: {
    maxWorkers: "100%",
    projects: [
      inNode("model", "test/model/*.test.ts"),
      inWorkerd("worker", "test/worker/*.test.ts"),
      inWorkerd("faults-workerd", "test/faults/storage.test.ts", "test/faults/shared-commits.test.ts"),
      inNode("faults", "test/faults/{process,restore,strict/*}.test.ts"),
      inNode("cli", "test/cli/*.test.ts"),
      inNode("browser", "test/browser/*.test.ts"),
      inNode("package", "test/package/*.test.ts"),
      inNode("vectors", "test/vectors/*.test.ts"),
    ],
  },
});
