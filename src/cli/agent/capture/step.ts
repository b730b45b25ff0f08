// One step of an agent, in the same shape for every program.
import type { Foreign, HookInput, Moment, Program, ToolResult } from "../programs/program.ts";

export interface ToolCall extends ToolResult {
  id?: string;
  name: string;
  input: Foreign;
  /** Its name at the server, if it is one of Cairn's tools. */
  operation?: string;
}

export interface Step {
  moment: Moment;
  at: string;
  program: string;
  sessionId: string;
  /** Names the session's files. */
  key: string;
  subagent?: string;
  cwd: string;
  /** The program's own logs, which are read for tokens only. */
  logs: string[];
  /** The prompt, or the closing message. */
  text?: string;
  tool?: ToolCall;
}

function toolCall(program: Program, input: HookInput, moment: Moment): ToolCall {
  const name = input.tool_name ?? "unknown";
  const operation = name.startsWith(program.toolPrefix) ? name.slice(program.toolPrefix.length) : undefined;
  const result = moment === "attempt" ? { output: "", failed: true } : program.toolResult(input);
  return { id: input.tool_use_id, name, operation, input: input.tool_input ?? {}, ...result };
}

export function readStep(program: Program, input: HookInput): Step {
  const moment = program.moments[input.hook_event_name];
  if (!moment || !input.session_id) throw new Error("Its input names no session, or no event that Cairn knows.");
  return {
    moment,
    at: new Date().toISOString(),
    program: program.name,
    sessionId: input.session_id,
    key: `${program.name}-${input.session_id.replace(/[^\w-]/g, "_").slice(0, 100)}`,
    subagent: input.agent_id,
    cwd: input.cwd,
    logs: [input.transcript_path, input.agent_transcript_path].flatMap((path) => path || []),
    text: moment === "prompt" ? input.prompt : (input.last_assistant_message ?? input.prompt_response),
    tool: moment === "tool" || moment === "attempt" ? toolCall(program, input, moment) : undefined,
  };
}
