// A repository with a remote, and the steps of a lead and of CI, for tests of `cairn work`.
import { join } from "node:path";
import { SECRETS } from "./node.ts";
import { webhookClient } from "./webhooks.ts";

/** Returns the remote's path. */
export function addRemote(machine) {
  const remote = join(machine.home, "remote.git");
  machine.git("clone", "-q", "--bare", ".", remote);
  machine.git("remote", "add", "origin", remote);
  return remote;
}

export const reportCi = (server, commit, status) =>
  webhookClient(fetch, server.url, SECRETS).report({ commit, status });
