// workerd listens before the migrations can run. Requests that come meanwhile are held, not refused or answered
// with a 503, because GitHub does not send a delivery twice.
import { dirname, join } from "node:path";
import type { MiniflareOptions } from "miniflare";
import { loadMiniflare } from "./runtime.ts";

const GATED_WORKER = `import worker from "./worker.js";
export * from "./worker.js";
let isOpen = false;
export default {
  ...worker,
  async fetch(request, env, context) {
    isOpen ||= (await env.START_GATE.fetch("http://start-gate")).ok;
    return worker.fetch(request, env, context);
  },
};`;

/** Options under which the Worker answers nothing until `opened` resolves. */
export function withStartGate(options: MiniflareOptions, opened: Promise<unknown>): MiniflareOptions {
  const { Response } = loadMiniflare();
  const [worker] = (options as { modules: [{ type: "ESModule"; path: string }] }).modules;
  return {
    ...options,
    modules: [
      { type: "ESModule", path: join(dirname(worker.path), "gated-worker.js"), contents: GATED_WORKER },
      worker,
    ],
    serviceBindings: { START_GATE: () => opened.then(() => new Response()) },
  };
}
