// What Cairn must know of an agent program. Each adapter in this folder gives it for one.

/** What a hook reads from standard input. The programs agree on most of it. */
export interface HookInput {
  hook_event_name: string;
  session_id: string;
  cwd: string;
  transcript_path?: string;
  /** Set within a subagent. */
  agent_id?: string;
  agent_transcript_path?: string;
  prompt?: string;
  tool_name?: string;
  tool_use_id?: string;
  tool_input?: unknown;
  tool_response?: unknown;
  error?: string;
  last_assistant_message?: string;
  prompt_response?: string;
}

/** An `attempt` comes before a tool call, for a program that runs no hook after one that fails. */
export type Moment = "start" | "prompt" | "attempt" | "tool" | "subagent" | "stop" | "end";

export interface ToolResult {
  output: unknown;
  failed: boolean;
}

/** Tokens. `input` leaves out those that were read from the cache, and includes those that were written to it. */
export interface Tokens {
  input: number;
  output: number;
  cached: number;
  cacheWrites?: number;
}

/** One answer of a model, or with `dollars` the program's own bill for all of a session's. */
export interface UsageRecord extends Tokens {
  id: string;
  at?: string;
  model: string;
  dollars?: number;
}

// biome-ignore lint/suspicious/noExplicitAny: these formats are the programs' own, and undocumented.
export type Foreign = any;

export interface Program {
  name: string;
  title: string;
  /** The hook events that Cairn listens to, by the program's names. */
  moments: Record<string, Moment>;
  /** For an event that Cairn needs of some tools only, a pattern of their names. */
  matchers?: Record<string, string>;
  /** What the names of Cairn's MCP tools start with. */
  toolPrefix: string;
  toolResult(input: HookInput): ToolResult;

  /** The user-level files for hooks and MCP servers, and the folder of session logs. */
  paths(): { hooks: string; mcp: string; logs: string };
  /** The key in the MCP file under which servers are listed. */
  serversKey: string;
  serverEntry(url: string, headers: Record<string, string>): object;
  areHooksOff(hookSettings: Foreign, mcpSettings: Foreign): boolean;
  /** What a person must still do after `cairn connect`. */
  nextStep: string;

  /** The folder beside a session's log where its subagents write theirs. */
  subagentLogs?(log: string, sessionId: string): string;
  /** Reads one line of a log. A later record replaces an earlier one with its id. */
  usageIn(line: Foreign): UsageRecord[];
}

/** The text of MCP content blocks. Anything else is left as it is. */
export function contentText(content: Foreign): unknown {
  return Array.isArray(content)
    ? content.map((block) => block?.text ?? `[${block?.type ?? "data"}]`).join("\n")
    : content;
}
