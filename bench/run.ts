// npm run bench [-- the names of some suites]
import { availableParallelism, cpus } from "node:os";
import { benchAppends } from "./appends.ts";
import { benchFleet } from "./fleet.ts";
import { benchGrowth } from "./growth.ts";
import { benchHistory } from "./history.ts";
import { benchHook } from "./hook.ts";
import { benchImport } from "./import.ts";
import { benchInsights } from "./insights.ts";
import { benchJobs } from "./jobs.ts";
import { benchMemory } from "./memory.ts";
import { benchOffline } from "./offline.ts";
import { benchReport } from "./report.ts";
import { benchRestore } from "./restore.ts";
import { benchStartup } from "./startup.ts";
import { benchTranscripts } from "./transcripts.ts";
import { benchTrips } from "./trips.ts";
import { benchVerification } from "./verification.ts";
import { benchWhy } from "./why.ts";
import { benchWork } from "./work.ts";

const SUITES = new Map([
  ["appends", benchAppends],
  ["trips", benchTrips],
  ["fleet", benchFleet],
  ["verification", benchVerification],
  ["growth", benchGrowth],
  ["history", benchHistory],
  ["offline", benchOffline],
  ["transcripts", benchTranscripts],
  ["restore", benchRestore],
  ["import", benchImport],
  ["insights", benchInsights],
  ["jobs", benchJobs],
  ["hook", benchHook],
  ["work", benchWork],
  ["why", benchWhy],
  ["report", benchReport],
  ["memory", benchMemory],
  ["startup", benchStartup],
]);

const asked = process.argv.slice(2);
const unknown = asked.find((name) => !SUITES.has(name));
if (unknown) {
  console.error(`There is no suite "${unknown}". The suites are: ${[...SUITES.keys()].join(", ")}.`);
  process.exit(2);
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.versions.node}`);
for (const [name, run] of SUITES) if (asked.length === 0 || asked.includes(name)) await run();
