import { expect, it } from "vitest";
import { listen, newCosigner, startWitness } from "../support/witness.ts";
import { cosignersOf, eventually, serve, statuses, verifierKey, WITNESSED } from "../support/witnessed-log.ts";

it("offers on its own, and takes nothing from a witness that misbehaves", async () => {
  const elsewhere = [];
  const Location = await listen((body) => elsewhere.push(body) && { status: 200 });
  const ok = (body) => ({ status: 200, body });
  let turn = 0;
  const cases = {
    honest: ["cosigned", (honest, note) => ok(`${newCosigner("x").cosign(note)}junk\n${honest().body}`)],
    silent: ["unreachable", () => undefined],
    moved: ["unreachable", () => ({ status: 307, headers: { Location } })],
    busy: ["unreachable", () => ({ status: 429 })],
    page: ["invalid", () => ok("<html>")],
    huge: ["invalid", (honest) => ok(`${honest().body}${"x".repeat(100_000)}`)],
    stranger: ["invalid", (_, note) => ok(newCosigner("witness.test/stranger").cosign(note))],
    forger: ["invalid", (_, note) => ok(witnesses.forger.cosign(`x${note}`))],
    prophet: ["invalid", (_, note) => ok(witnesses.prophet.cosign(note, 4e9))],
    fickle: ["invalid", () => ({ status: 409, body: `${1 + (turn++ % 2)}\n` })],
    ahead: ["refused", () => ({ status: 409, body: "99999999999999999999\n" })],
    garbled: ["refused", () => ({ status: 409, body: "-1\n" })],
  };
  const witnesses = {};
  for (const [name, [, misbehave]] of Object.entries(cases)) {
    witnesses[name] = Object.assign(await startWitness(name, verifierKey), { misbehave });
  }
  const policy = [...Object.values(witnesses).map(({ line }) => line), "quorum honest"].join("\n");
  const server = await serve(policy, { env: { CAIRN_WITNESS_SECONDS: "1" } });
  await server.admin.task("t");
  await server.admin.batch("t", ["one", "two"]);
  // Only the witness is watched, so that nothing but the log's own timer can have made the offer.
  await eventually(() => witnesses.honest.held.get("cairn.test/witnessed")?.size).toBe(3);
  await eventually(() => statuses(server)).toMatchObject(
    Object.entries(cases).map(([name, [outcome]]) => ({ name, outcome })),
  );
  expect((await server.admin.get(WITNESSED)).split("\n\n")[1]).toMatch(
    /^— cairn\S+ \S+\n— witness.test\/honest \S+\n$/,
  );
  expect(elsewhere).toEqual([]);

  witnesses.ahead.misbehave = undefined;
  await eventually(async () => cosignersOf(await server.admin.get(WITNESSED))).toContain("ahead");
  await server.stop();
});
