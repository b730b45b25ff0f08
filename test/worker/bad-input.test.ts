import { describe, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { admin, ledgerSize } from "../support/workerd.ts";

const thought = (fields) => ["POST", "/tasks/t/thoughts", { type: "plan", content: "c", ...fields }];
const create = (fields) => ["POST", "/tasks", { title: "t", ...fields }];
const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;

describe("bad input", () => {
  it("gets a refusal that names the cause, and stores nothing", async () => {
    await admin.task("t");
    for (const [call, status, cause] of [
      [["POST", "/tasks", '{"title": '], 400, "not valid JSON"],
      [["POST", "/tasks", "title=t"], 400, "not valid JSON"],
      [["POST", "/tasks", Uint8Array.of(0x22, 0xff, 0x22)], 400, "not valid UTF-8"],
      [["POST", "/tasks", "[]"], 400, "must be a JSON object"],
      [["POST", "/tasks"], 400, "title: is required"],
      [["POST", "/tasks", '{"title": "t", "__proto__": {"id": "x"}}'], 400, '"__proto__"'],
      [create({ title: 5 }), 400, "title: expected string"],
      [create({ title: " " }), 400, "non-empty"],
      [create({ titel: "t" }), 400, 'unknown field "titel" (the fields are: title, id'],
      [create({ titel: null }), 400, '"titel"'],
      [create({ status: "STARTED" }), 400, "must be one of INIT"],
      [create({ gates: "ci" }), 400, "gates: expected array"],
      [create({ id: "a/b" }), 400, "id: must start with"],
      [create({ id: "a\n" }), 400, "id: must start with"],
      [create({ id: "x".repeat(201) }), 400, "at most 200"],
      [create({ title: "x".repeat(1001) }), 400, "at most 1000"],
      [create({ description: "é".repeat(32_769) }), 400, "65536 bytes"],
      [create({ depends_on: times(101, String) }), 400, "100"],
      [create({ title: "\ud800" }), 400, "lone surrogate"],
      [create({ assignee: "\udc00" }), 400, "lone surrogate"],
      [create({ idempotency_key: "\ud800" }), 400, "lone surrogate"],
      [thought({ content: "a\ud83d" }), 400, "lone surrogate"],
      [thought({ content: "x".repeat(65_537) }), 400, "65536 bytes"],
      [thought({ content: { text: "c" } }), 400, "content: expected string"],
      [thought({ agent_id: "x".repeat(201) }), 400, "at most 200"],
      [thought({ task_id: "other" }), 400, "given twice"],
      [["POST", "/tasks/nope/thoughts", { type: "plan", content: "c" }], 404, 'no task "nope"'],
      [["POST", "/tasks/t/thoughts/batch", { records: [] }], 400, "records"],
      [
        ["POST", "/tasks/t/thoughts/batch", { records: times(501, () => ({ type: "plan", content: "c" })) }],
        400,
        "500",
      ],
      [
        ["POST", "/tasks/t/thoughts/batch", { records: [{ type: "plan", content: "c" }, { type: "plan" }] }],
        400,
        "records.1.content",
      ],
      [["PATCH", "/tasks/t", { state: "DONE" }], 400, '"state"'],
      [["PATCH", "/tasks/t", { commit: "abc1234" }], 400, "40 or 64 hex digits"],
      [["POST", "/claims", { lease_seconds: 0 }], 400, "lease_seconds"],
      [["POST", "/claims", { lease_seconds: 86_401 }], 400, "lease_seconds"],
      [["GET", "/tasks?limit=ten"], 400, "limit"],
      [["GET", "/tasks?limit=1.5"], 400, "limit"],
      [["GET", "/tasks?offset=-1"], 400, "offset"],
      [["GET", "/tasks?staus=DONE"], 400, '"staus"'],
      [["GET", "/thoughts?cursor=x"], 400, "cursor"],
      [["GET", "/verify?cursor=%F0%9F%98%80"], 400, "cursor"],
      [["GET", "/tasks/%E0%A4%A"], 404, "no task"],
      [["GET", "/tasks/%00'"], 404, "no task"],
      [["GET", "/nope"], 404, "no route"],
      [["PUT", "/tasks"], 405, "takes"],
      [["POST", "/tasks", `{"title": ${nested(64)}}`], 413, "64 levels"],
      [create({ gates: nested(65) }), 413, "64 levels"],
      [["POST", "/tasks", " ".repeat(4 * 1024 * 1024 + 1)], 413, "4194304 bytes"],
    ]) {
      const reply = await admin.send(...call);
      expect([reply.status, reply.body.detail, reply.headers.get("Content-Type")], cause).toEqual([
        status,
        expect.stringContaining(cause),
        "application/problem+json",
      ]);
    }
    expect(await ledgerSize()).toBe(1);
  });

  it("takes everything at its limit", async () => {
    const needs = [];
    for (let task = 0; task < 100; task++) needs.push((await admin.task(`${task}`.padEnd(200, "x"))).id);
    const fields = {
      id: "i".repeat(200),
      title: "😀".repeat(1000),
      description: "\u0001".repeat(65_536),
      assignee: "😀".repeat(200),
      depends_on: needs,
    };
    expect(await admin.post("/tasks", fields)).toMatchObject(fields);
    expect(await admin.think(fields.id, `${nested(500)} in a string is only text`)).toMatchObject({
      task_id: fields.id,
    });
    expect(await admin.verify()).toMatchObject({ valid: true });
  });
});
