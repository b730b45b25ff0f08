import { expect, it } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { times } from "../support/client.ts";
import { startWitness } from "../support/witness.ts";
import { cosignersOf, serve, statuses, verifierKey, WITNESSED } from "../support/witnessed-log.ts";

it("keeps cosignatures across a reboot, but not for another policy's quorum or a restarted log", async () => {
  const [a, b] = await Promise.all([..."ab"].map((name) => startWitness(name, verifierKey)));
  let server = await serve(`${a.line}\nquorum a`);
  const reboot = async (policy, env) => {
    await server.stop();
    server = await serve(policy, { data: server.data, env });
  };
  await server.admin.task("t");
  const note = await server.admin.get(WITNESSED);

  a.misbehave = () => ({ status: 503 });
  const both = `${a.line}\n${b.line}\ngroup both all a b\nquorum both`;
  await reboot(both);
  const joined = await server.admin.get(WITNESSED);
  expect([joined.startsWith(note), cosignersOf(joined)]).toEqual([true, ["a", "b"]]);

  a.misbehave = undefined;
  const next = await generateKey("cairn.test/next");
  await reboot(both, { CAIRN_SIGNING_KEY: next.signingKey });
  await server.admin.post("/log/restart");
  expect((await server.admin.refused("GET", WITNESSED)).message).toContain("does not know this log's origin");
  expect(await statuses(server)).toMatchObject(times(2, () => ({ size: null, outcome: "refused" })));
  for (const witness of [a, b]) witness.logKeys.push(next.verifierKey);
  expect(await server.admin.get(WITNESSED)).toMatch(/^cairn.test\/next\n/);
  await server.stop();
});
