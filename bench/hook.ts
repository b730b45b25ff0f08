// What the hook adds to each tool call of an agent, against starting Node for nothing.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { keep, readKept } from "../src/cli/common/user-files.ts";
import { asTime, interleaved, printComparison, printHeader } from "./measure.ts";

const ROUNDS = 40;
const OUTPUT = " ✓ test/payments/capture.test.ts > retries with the same key (12 ms)\n".repeat(60);

/** No server runs, since a hook never waits for one. Its background checks of the lease fail, and are in the figures. */
export async function benchHook(): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "cairn-bench-"));
  const env = { HOME: home, PATH: process.env.PATH };
  const node = (args: string[], input: object): unknown =>
    execFileSync(process.execPath, args, { env, input: JSON.stringify(input) });
  const hook = async (session_id: string, call: object): Promise<unknown> =>
    node([resolve("dist/cairn-hook.cjs"), "claude"], {
      session_id,
      cwd: process.cwd(),
      hook_event_name: "PostToolUse",
      ...call,
    });
  const shell = { tool_name: "Bash", tool_input: { command: "npm test" }, tool_response: { stdout: OUTPUT } };
  const data = { task: { id: "t" }, claim: { claim_id: crypto.randomUUID(), expires_at: new Date().toISOString() } };
  try {
    keep(join(home, ".config/cairn/connections/claude.json"), { url: "http://127.0.0.1:0", token: "no-such-token" });
    await hook("held", { tool_name: "mcp__cairn__task_claim", tool_response: JSON.stringify({ data }) });
    const times = await interleaved(ROUNDS, {
      node: async () => execFileSync(process.execPath, ["-e", "0"], { env }),
      free: () => hook("free", shell),
      held: () => hook("held", shell),
    });
    const failure = readKept<{ message: string }>(join(home, ".local/state/cairn/signs/claude/failed"));
    if (failure) throw new Error(`The hook failed: ${failure.message}`);
    printHeader("A hook on a tool call with 4 KB of output", "`node -e 0`", "The hook", "Ratio", "Target");
    printComparison("With no claim", asTime, times.node, times.free, { atMost: 1.5 });
    printComparison("With a claim", asTime, times.node, times.held, { atMost: 3 });
  } finally {
    rmSync(home, { recursive: true, force: true, maxRetries: 3 });
  }
}
