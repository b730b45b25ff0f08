import { expect } from "vitest";
import { generateKey } from "../../src/core/proof/note.ts";
import { startRuntime } from "./runtime.ts";

export const { signingKey, verifierKey } = await generateKey("cairn.test/witnessed");
export const WITNESSED = "/log/checkpoint?witnessed=true";
export const sizeOf = (note) => Number(note.split("\n")[1]);
export const cosignersOf = (note) => [...note.matchAll(/^— witness\.test\/(\S+)/gm)].map(([, name]) => name);
export const statuses = async ({ admin }) => (await admin.get("/status")).witnesses;
export const eventually = (read) => expect.poll(read, { timeout: 20_000, interval: 100 });
export const serve = (policy, { env, data } = {}) =>
  startRuntime({ data, env: { CAIRN_SIGNING_KEY: signingKey, CAIRN_WITNESS_POLICY: policy, ...env } });
