import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { contentText, type Foreign, type Program } from "./program.ts";

const WRAPPER = /^<untrusted_context>\n?|\n?<\/untrusted_context>$/g;
/** The lines that Gemini adds to the output of a shell command that failed. */
const FAILED_COMMAND = /^(Exit Code|Signal): \w+(\n(Background PIDs|Process Group PGID): .*)*(?![\s\S])/m;

export const gemini: Program = {
  name: "gemini",
  title: "Gemini CLI",
  moments: { SessionStart: "start", BeforeAgent: "prompt", AfterTool: "tool", AfterAgent: "stop", SessionEnd: "end" },
  toolPrefix: "mcp_cairn_",
  toolResult({ tool_name, tool_response }) {
    const { llmContent, error }: Foreign = tool_response ?? {};
    const content = contentText(llmContent);
    if (typeof content !== "string") return { output: content, failed: Boolean(error) };
    const output = content.replace(WRAPPER, "");
    return { output, failed: Boolean(error) || (tool_name === "run_shell_command" && FAILED_COMMAND.test(output)) };
  },

  paths() {
    const folder = join(process.env.GEMINI_CLI_HOME || homedir(), ".gemini");
    const settings = join(folder, "settings.json");
    return { hooks: settings, mcp: settings, logs: join(folder, "tmp") };
  },
  serversKey: "mcpServers",
  serverEntry: (httpUrl, headers) => ({ httpUrl, headers }),
  areHooksOff: (settings) => settings.hooksConfig?.enabled === false,
  nextStep: "Restart Gemini CLI. It runs hooks and MCP servers only in folders that you have told it to trust.",

  subagentLogs: (log, sessionId) => join(dirname(log), sessionId),
  usageIn({ id, timestamp, model, tokens }) {
    if (!tokens) return [];
    const { input, output, cached = 0, thoughts = 0, tool = 0 } = tokens;
    return [{ id, at: timestamp, model, input: input + tool - cached, output: output + thoughts, cached }];
  },
};
