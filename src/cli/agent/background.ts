// The process that a hook leaves behind to talk to the server.
import { setTimeout as sleep } from "node:timers/promises";
import { leaveSign } from "./capture/connection.ts";
import { deliver, tidy } from "./capture/deliver.ts";
import type { Job } from "./capture/detach.ts";
import { checkLeases } from "./capture/lease.ts";

/** A program can write its last tokens to its log after its last hook. */
const LOG_LAG_MS = 1500;

const job: Job = JSON.parse(process.argv[2] as string);

async function deliverTwice(key: string): Promise<void> {
  await deliver(key);
  await sleep(LOG_LAG_MS);
  await deliver(key);
}

const noteFailure = (error: Error): void => leaveSign(job.program, "failed", error.message);
const tasks = [...job.checkLeases.map(checkLeases), ...job.deliver.map(deliverTwice)];
await Promise.all(tasks.map((task) => task.catch(noteFailure)));
if (job.deliver.length > 0) tidy();
