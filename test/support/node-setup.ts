// Runs before each test file in Node. Files share a process and its packages, but get new copies of our own modules.
import { vi } from "vitest";

vi.resetModules();
// A developer's own settings must not reach the servers that tests start.
for (const name of Object.keys(process.env)) if (name.startsWith("CAIRN_")) delete process.env[name];
