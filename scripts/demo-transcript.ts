// What an agent program might have done on one of the demo's tasks.
import type { AddPart, TranscriptEvent } from "../src/schema/transcripts.ts";

const run = (command: string, output: string, failed?: true): object => ({
  type: "tool",
  name: "Bash",
  input: { command },
  output,
  failed,
});

const STEPS = [
  { type: "prompt", text: "Claim the next task in the payments project, and take it as far as review." },
  run("grep -rn request_id src/gateway", "src/gateway/capture.ts:41:    request_id: randomUUID(),"),
  {
    type: "tool",
    name: "Read",
    input: { file_path: "src/gateway/capture.ts" },
    output: "export async function capture(order: Order) {\n  …",
  },
  run("npm test -- capture", "FAIL capture > charges once after a timeout\n  expected 1 charge, found 2", true),
  {
    type: "tool",
    name: "Edit",
    input: {
      file_path: "src/gateway/capture.ts",
      old_string: "randomUUID()",
      new_string: "await savedKey(order, attempt)",
    },
  },
  run("npm test -- capture", "12 tests passed"),
  run(
    'git commit -am "Retry a capture under the same key" && git push',
    "1 file changed, 9 insertions(+), 2 deletions(-)",
  ),
  {
    type: "message",
    text: "A retry now reuses its `request_id`, so the gateway charges **once**. The task is waiting for approval.",
  },
];

export function demoTranscript(commit: string): Omit<AddPart, "id"> {
  const timeOf = (position: number): string => new Date(Date.now() - (STEPS.length - position) * 20_000).toISOString();
  return {
    transcript_id: "example",
    part: 0,
    program: "claude",
    events: STEPS.map((step, position) => ({ ...step, at: timeOf(position) }) as TranscriptEvent),
    usage: [
      {
        model: "example-model",
        input_tokens: 18_400,
        output_tokens: 2100,
        cached_tokens: 96_000,
        cost_micros: 120_000,
      },
    ],
    commits: [commit],
  };
}
