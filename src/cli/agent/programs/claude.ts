import { homedir } from "node:os";
import { join } from "node:path";
import { contentText, type Foreign, type Program } from "./program.ts";

export const claude: Program = {
  name: "claude",
  title: "Claude Code",
  moments: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PostToolUse: "tool",
    PostToolUseFailure: "tool",
    Stop: "stop",
    SessionEnd: "end",
  },
  toolPrefix: "mcp__cairn__",
  toolResult({ tool_name, tool_response, error }) {
    if (error !== undefined) return { output: error, failed: true };
    const { stdout, stderr }: Foreign = tool_response ?? {};
    const output = tool_name === "Bash" ? [stdout, stderr].filter(Boolean).join("\n") : contentText(tool_response);
    return { output, failed: false };
  },

  paths() {
    const moved = process.env.CLAUDE_CONFIG_DIR;
    const folder = moved || join(homedir(), ".claude");
    const mcp = join(moved || homedir(), ".claude.json");
    return { hooks: join(folder, "settings.json"), mcp, logs: join(folder, "projects") };
  },
  serversKey: "mcpServers",
  serverEntry: (url, headers) => ({ type: "http", url, headers }),
  areHooksOff: (settings) => settings.disableAllHooks === true,
  nextStep: "Restart Claude Code. With -p, pass --allowedTools mcp__cairn so that it may call Cairn.",

  subagentLogs: (log) => join(log.replace(/\.jsonl$/, ""), "subagents"),
  usageIn({ type, timestamp, message, modelUsage, hasUnknownModelCost }) {
    if (type === "cost-state" && !hasUnknownModelCost) {
      return Object.entries<Foreign>(modelUsage).map(([model, bill]) => ({
        id: `bill ${model}`,
        model,
        input: bill.inputTokens + bill.cacheCreationInputTokens,
        output: bill.outputTokens,
        cached: bill.cacheReadInputTokens,
        dollars: bill.costUSD,
      }));
    }
    if (type !== "assistant") return [];
    const { id, model, usage } = message;
    const cacheWrites = usage.cache_creation_input_tokens ?? 0;
    const [input, cached] = [usage.input_tokens + cacheWrites, usage.cache_read_input_tokens ?? 0];
    return [{ id, at: timestamp, model, input, output: usage.output_tokens, cached, cacheWrites }];
  },
};
