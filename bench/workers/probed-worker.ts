// Cairn's entry point, on the strict platform and behind the probe.
import worker from "../../test/support/strict-platform/cairn.ts";
import { withProbe } from "./probe.ts";

export * from "../../test/support/strict-platform/cairn.ts";

export default withProbe(worker);
