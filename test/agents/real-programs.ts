// Runs the real agent programs, with dummy keys, against a scripted model.
import { resolve } from "node:path";
import { expect } from "vitest";
import { newMachine } from "../support/agent-machine.ts";
import { startModel } from "./scripted-model.ts";

const ENVIRONMENT = {
  TERM: "dumb",
  LANG: "C.UTF-8",
  ANTHROPIC_API_KEY: "dummy",
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  DISABLE_AUTOUPDATER: "1",
  DISABLE_TELEMETRY: "1",
  DISABLE_ERROR_REPORTING: "1",
  MOCK_KEY: "dummy",
  GEMINI_API_KEY: "dummy",
  GEMINI_CLI_TRUST_WORKSPACE: "true",
  GEMINI_CLI_NO_RELAUNCH: "true",
};

const CODEX_CONFIG = `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics = { enabled = false }
feedback = { enabled = false }
features = { apps = false, plugins = false, remote_plugin = false }

[model_providers.mock]
name = "mock"
env_key = "MOCK_KEY"
wire_api = "responses"
`;

const GEMINI_SETTINGS = {
  security: { auth: { selectedType: "gemini-api-key" } },
  privacy: { usageStatisticsEnabled: false },
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  tools: { useRipgrep: false },
};

/** These flags suit a scripted test in a scratch folder, and nothing else. */
function commandLine(program, modelUrl, { resume, sandbox = "danger-full-access", trustsHooks = true }) {
  if (program === "claude") return ["-p", ...(resume ? ["--continue"] : []), "--allowedTools", "Bash", "mcp__cairn"];
  if (program === "gemini") return ["-m", "gemini-2.5-pro", "--yolo", ...(resume ? ["--resume", "latest"] : [])];
  return [
    ...["exec", "-s", sandbox, "-c", `model_providers.mock.base_url="${modelUrl}/v1"`],
    ...(trustsHooks ? ["--dangerously-bypass-hook-trust"] : []),
    ...(resume ? ["resume", "--last", "-"] : []),
  ];
}

export async function connectedMachine(program, url, token) {
  const machine = newMachine(ENVIRONMENT);
  machine.write(".codex/config.toml", CODEX_CONFIG);
  machine.write(".gemini/settings.json", JSON.stringify(GEMINI_SETTINGS));
  await machine.connect(program, url, token);

  function launch(model, flags = {}) {
    const path = resolve("test/agents/programs/node_modules/.bin", program);
    const urls = { ANTHROPIC_BASE_URL: model.url, GOOGLE_GEMINI_BASE_URL: model.url };
    return { command: [path, ...commandLine(program, model.url, flags)], urls };
  }

  /** Runs one session to its end, and returns the conversations that the model saw. */
  async function work(script, { prompt = "Do the task.", cwd, env, onStart, ...flags } = {}) {
    const model = await startModel(script);
    const { command, urls } = launch(model, flags);
    const running = machine.start(command, { input: prompt, cwd, env: { ...env, ...urls }, detached: true });
    onStart?.(running.pid);
    const { code, stderr } = await running.finally(model.close);
    if (!onStart) expect(code, stderr).toBe(0);
    return model.seen;
  }
  return { ...machine, launch, work };
}
