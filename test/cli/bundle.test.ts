import { createInterface } from "node:readline";
import { Miniflare } from "miniflare";
import { expect, it, onTestFinished } from "vitest";
import { localSettings } from "../../src/cli/data-folder.ts";
import { runtimeOptions } from "../../src/cli/runtime.ts";
import { newFolder } from "../support/node.ts";

it("names the function in a logged stack frame, though the Worker is minified", async () => {
  const data = newFolder();
  const settings = await localSettings(data);
  const lines = [];
  const runtime = new Miniflare({
    ...(await runtimeOptions({ port: 0, data, settings })),
    // Without this binding, `admit` throws.
    ratelimits: {},
    handleRuntimeStdio(...streams) {
      for (const input of streams) createInterface({ input }).on("line", (line) => lines.push(line));
    },
  });
  onTestFinished(() => runtime.dispose());
  const headers = { Authorization: `Bearer ${settings.CAIRN_ADMIN_TOKEN}` };
  expect((await fetch(new URL("/v1/ping", await runtime.ready), { headers })).status).toBe(500);
  await expect.poll(() => lines.find((line) => line.includes('"bug"'))).toContain('"frames":["at admit (');
});
