// Cairn's entry point, on the strict platform.
import type { Env } from "../../../src/core/platform/env.ts";
import worker, * as objects from "../../../src/worker.ts";
import { strictObject, strictWorker } from "./wrap.ts";

export const TaskChain = strictObject(objects.TaskChain, "writer");
export const Log = strictObject(objects.Log, "log");
export const SearchIndex = strictObject(objects.SearchIndex, "search");
export const WaitingRoom = strictObject(objects.WaitingRoom, "room");
export const Notifier = strictObject(objects.Notifier, "notifier");

export default strictWorker<Env>(worker);
