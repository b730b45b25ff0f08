import { homedir } from "node:os";
import { join } from "node:path";
import { contentText, type Foreign, type Program } from "./program.ts";

export const codex: Program = {
  name: "codex",
  title: "Codex",
  moments: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PreToolUse: "attempt",
    PostToolUse: "tool",
    SubagentStop: "subagent",
    Stop: "stop",
    SessionEnd: "end",
  },
  matchers: { PreToolUse: "^(mcp__.*|apply_patch)$" },
  toolPrefix: "mcp__cairn__",
  // Codex gives hooks a shell command's output, and not its exit code.
  toolResult({ tool_response }) {
    const { content, isError }: Foreign = tool_response ?? {};
    return { output: contentText(content) ?? tool_response, failed: isError === true };
  },

  paths() {
    const folder = process.env.CODEX_HOME || join(homedir(), ".codex");
    return { hooks: join(folder, "hooks.json"), mcp: join(folder, "config.toml"), logs: join(folder, "sessions") };
  },
  serversKey: "mcp_servers",
  // Without the approval mode, `codex exec` cancels task_update and task_release.
  serverEntry: (url, http_headers) => ({ url, http_headers, default_tools_approval_mode: "approve" }),
  areHooksOff: (_hooks, config) => config.features?.hooks === false,
  nextStep: "Start Codex, open /hooks and trust Cairn's hooks. Until you do, Codex skips them and nothing is recorded.",

  usageIn({ type, timestamp, payload }) {
    if (type !== "token_usage_record") return [];
    const { response_id, model, usage } = payload;
    const cached = usage.cached_input_tokens ?? 0;
    return [
      {
        id: response_id,
        at: timestamp,
        model,
        input: usage.input_tokens - cached,
        output: usage.output_tokens,
        cached,
      },
    ];
  },
};
