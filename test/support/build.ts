import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** Runs before the tests that use dist, and before each rerun in watch mode, so that they never meet an old build. */
export async function setup(project) {
  await import("../../scripts/build.ts");
  // The cache would be left in the memory folder.
  const env = { ...process.env, TSX_DISABLE_CACHE: "1" };
  project.onTestsRerun(async (files) => {
    // In a process of its own, because an import runs only once.
    if (files.some((file) => file.project === project))
      await promisify(execFile)(process.execPath, ["--import", "tsx", "scripts/build.ts"], { env });
  });
}
