import { tmpdir } from "node:os";
import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-pool-workers";
import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";
import { declaredOptions } from "./src/cli/server/runtime.ts";
import { generateKey } from "./src/core/proof/note.ts";
import { memoryFolder } from "./test/support/memory-folder.ts";
import { bundledSource, TEST_PACKAGES } from "./test/support/plugins.ts";

// Keeps wrangler and Miniflare off the network.
Object.assign(process.env, {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
});

// workerd's allocator needs the kernel's restartable sequences for its fast path, and glibc would take them first.
process.env.GLIBC_TUNABLES ??= "glibc.pthread.rseq=0";

// Miniflare takes its folder from this process's environment, so the tests that need a real disk are given it back.
const ON_DISK = { env: { TMPDIR: tmpdir() } };
process.env.TMPDIR = memoryFolder();

const TIMEOUTS = { testTimeout: 60_000, hookTimeout: 60_000 };

// Not read through wrangler, which asks the registry for a newer version of itself when it meets a field that it does not know.
const declared = await declaredOptions();

const bindings = {
  ...declared.bindings,
  MIGRATIONS: await readD1Migrations("drizzle"),
  OBJECT_BINDINGS: Object.keys(declared.durableObjects ?? {}),
  CAIRN_ADMIN_TOKEN: "test-admin-token",
  CAIRN_SIGNING_KEY: (await generateKey("cairn.test/log")).signingKey,
  CAIRN_GITHUB_SECRET: "It's a Secret to Everybody",
  CAIRN_GITLAB_SECRET: `whsec_${btoa("gitlab-test-secret-of-32-bytes!!")}`,
  CAIRN_WEBHOOK_SECRET: `whsec_${btoa("generic-test-secret-of-32-bytes!")}`,
};

// A limiter's counts outlast a test, so the usual one is set beyond what all the tests together can reach.
const ratelimits = {
  RATE_LIMITER: { simple: { limit: 1_000_000, period: 10 as const } },
  TIGHT_LIMITER: { simple: { limit: 3, period: 60 as const } },
};

function inWorkerd(name: string, include: string, options = {}): TestProjectInlineConfiguration {
  const miniflare = { ...structuredClone(declared), bindings, ratelimits };
  return {
    plugins: [cloudflareTest({ main: "src/worker.ts", miniflare }), bundledSource()],
    test: {
      name,
      include: [include],
      isolate: false,
      setupFiles: ["test/support/pool.ts", "test/support/setup.ts"],
      // For watch mode. Unbundled, their modules would be fetched one at a time.
      deps: { optimizer: { ssr: { enabled: true, include: TEST_PACKAGES } } },
      ...TIMEOUTS,
      ...options,
    },
  };
}

// More files at a time than there are cores, because some tests wait for a real lease, retry or timeout.
const SHARED_PROCESS = {
  maxWorkers: 4,
  sequence: { groupOrder: 1 },
  isolate: false,
  setupFiles: ["test/support/node-setup.ts"],
  // These processes compute little beside the servers that they start, so optimising costs more than it saves.
  execArgv: ["--no-opt"],
};

// Tests in workerd wait less, and each further runtime must warm up again.
// Projects with different `maxWorkers` need different `groupOrder`s.
const FEWER_RUNTIMES = { maxWorkers: 3, sequence: { groupOrder: 2 } };

const BUILT = { globalSetup: "test/support/build.ts" };

function inNode(name: string, include: string, options = {}): TestProjectInlineConfiguration {
  return { test: { name, include: [include], ...TIMEOUTS, ...options } };
}

export default defineConfig({
  test: {
    maxWorkers: "100%",
    projects: [
      inNode("model", "test/model/*.test.ts", SHARED_PROCESS),
      inWorkerd("worker", "test/worker/*.test.ts", FEWER_RUNTIMES),
      inWorkerd("faults-workerd", "test/faults/{storage,shared-commits}.test.ts"),
      inNode("faults", "test/faults/{process,restore,work,strict/*}.test.ts", { ...BUILT, ...ON_DISK }),
      inNode("cli", "test/cli/*.test.ts", { ...BUILT, ...SHARED_PROCESS }),
      inNode("browser", "test/browser/*.test.ts", { ...BUILT, ...ON_DISK }),
      inNode("deploy", "test/deploy/*.test.ts", { ...BUILT, testTimeout: 180_000 }),
      inNode("package", "test/package/*.test.ts", { ...BUILT, ...ON_DISK }),
      inNode("agents", "test/agents/*.test.ts", { ...BUILT, ...ON_DISK, testTimeout: 120_000, maxConcurrency: 3 }),
      inNode("vectors", "test/vectors/*.test.ts", BUILT),
    ],
  },
});
