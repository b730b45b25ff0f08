// A team's day: agents take tasks with subtasks and dependencies from claim to DONE, under a project's policy.
import { inPool, milliseconds, printHeader, printRow, verdict } from "./measure.ts";
import type { Service } from "./service.ts";
import { CONTENT, startService } from "./service.ts";

const AGENTS = 64;
const EPICS = 200;
/** Each subtask of an epic, with those that it waits for. The epic itself comes last, which makes 1,000 tasks. */
const SUBTASKS = { design: [], build: ["design"], document: ["design"], release: ["build", "document"] };
const TASKS = EPICS * (Object.keys(SUBTASKS).length + 1);
const THOUGHTS = ["plan", "analysis", "decision", "decision", "reflection"];
const CALL_MS = 5;
const MAX_CALLS_A_TASK = 6;

type Claimed = { task: { id: string } | null; claim: { claim_id: string } };

async function createBacklog({ call }: Service, project_id: string): Promise<void> {
  await inPool(16, EPICS, async (turn) => {
    const epic = `${project_id}-${turn}`;
    await call("POST", "/v1/tasks", { id: epic, title: "An epic", project_id, priority: `P${turn % 4}` });
    for (const [name, needs] of Object.entries<string[]>(SUBTASKS)) {
      const depends_on = needs.map((needed) => `${epic}-${needed}`);
      await call("POST", "/v1/tasks", {
        id: `${epic}-${name}`,
        title: name,
        parent_id: epic,
        depends_on,
        labels: [name],
      });
    }
  });
}

/** Returns the time of each request that was made for a task. */
async function workThrough({ call }: Service, project_id: string, tokens: string[]): Promise<number[]> {
  const times: number[] = [];
  let claimed = 0;
  const agents = tokens.map(async (token) => {
    async function timed<Reply>(method: string, path: string, body: object): Promise<Reply> {
      const started = performance.now();
      const reply = await call<Reply>(method, path, body, { Authorization: `Bearer ${token}` });
      times.push(performance.now() - started);
      return reply;
    }
    // An agent sets out only if a task is left for it, so none waits in vain at the end.
    while (claimed++ < TASKS) {
      const { task, claim } = await timed<Claimed>("POST", "/v1/claims", { project_id, wait_seconds: 25 });
      if (!task) throw new Error("No task became ready");
      for (const type of THOUGHTS) await timed("POST", `/v1/tasks/${task.id}/thoughts`, { type, content: CONTENT });
      await timed("PATCH", `/v1/tasks/${task.id}`, { status: "DONE", claim_id: claim.claim_id });
    }
  });
  await Promise.all(agents);
  await call("GET", "/v1/status");
  return times.sort((left, right) => left - right);
}

export async function benchFleet(): Promise<void> {
  const service = await startService({ probe: true });
  const { call, asAdmin } = service;
  try {
    const tokens: string[] = [];
    await inPool(8, AGENTS, async (turn) => {
      const made = await call<{ token: string }>(
        "POST",
        "/v1/tokens",
        { name: `agent-${turn}`, role: "agent" },
        asAdmin,
      );
      tokens.push(made.token);
    });
    printHeader("A fleet, on", "Tasks", "A request, p99", "D1 calls a task", "Target");
    for (const [name, callMs] of Object.entries({ "plain D1": 0, "modelled D1": CALL_MS })) {
      const project = `p${callMs}`;
      await call("PUT", `/v1/projects/${project}`, { gates: ["reflection"] }, asAdmin);
      await createBacklog(service, project);
      await call("GET", "/v1/status");
      await call("GET", `/probe?ms=${callMs}`);
      let times: number[] = [];
      const elapsed = await milliseconds(async () => {
        times = await workThrough(service, project, tokens);
      });
      const { worker, writer, log } = await call<Record<"worker" | "writer" | "log", number>>("GET", "/probe");
      const open = await call<{ total_count: number }>("GET", `/v1/next-actions?project_id=${project}`);
      if (open.total_count > 0) throw new Error(`${open.total_count} tasks were left open`);
      const callsEach = (worker + writer + log) / TASKS;
      printRow(
        name,
        `${((TASKS * 1000) / elapsed).toFixed(1)}/s`,
        `${Math.round(times[Math.floor(times.length * 0.99)] as number)} ms`,
        callsEach.toFixed(2),
        verdict(`≤ ${MAX_CALLS_A_TASK} calls`, callsEach <= MAX_CALLS_A_TASK),
      );
    }
    const { valid } = await call<{ valid: boolean }>("GET", "/v1/verify");
    if (!valid) throw new Error("The fleet's history does not verify");
  } finally {
    await service.stop();
  }
}
