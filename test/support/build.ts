/** Runs once before the tests that use dist, so that they never meet an old build. */
export async function setup() {
  await import("../../scripts/build.ts");
}
