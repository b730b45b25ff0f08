import { readFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { createInterface } from "node:readline";
import { Miniflare } from "miniflare";
import { expect, it, onTestFinished } from "vitest";
import { localSettings } from "../../src/cli/common/data-folder.ts";
import { runtimeOptions } from "../../src/cli/server/runtime.ts";
import { newFolder } from "../support/node.ts";

it("logs stack frames that the source map leads back to their line", async () => {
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
  await expect.poll(() => lines.find((line) => line.includes('"bug"'))).toBeDefined();
  const [frame] = JSON.parse(lines.find((line) => line.includes('"bug"'))).frames;
  const [line, column] = /:(\d+):(\d+)\)?$/.exec(frame).slice(1).map(Number);
  const origin = new SourceMap(JSON.parse(readFileSync("dist/worker.js.map", "utf8"))).findOrigin(line, column);
  expect(origin.fileName).toBe("../src/routes/guards.ts");
  expect(readFileSync("src/routes/guards.ts", "utf8").split("\n")[origin.lineNumber - 1]).toContain("RATE_LIMITER");
});
