// Signs deliveries by hand, so that the tests don't lean on the libraries that the Worker verifies with.
import { createHmac } from "node:crypto";
import { githubPull, githubReview } from "./pull-events.ts";

export const githubSignature = (secret, body) => `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;

export function standardHeaders(secret, body, seconds = Math.floor(Date.now() / 1000)) {
  const id = crypto.randomUUID();
  const signature = createHmac("sha256", Buffer.from(secret.slice("whsec_".length), "base64")).update(
    `${id}.${seconds}.${body}`,
  );
  return {
    "webhook-id": id,
    "webhook-timestamp": String(seconds),
    "webhook-signature": `v1,${signature.digest("base64")}`,
  };
}

export function webhookClient(fetcher, base, secrets) {
  async function deliver(route, body, headers) {
    const response = await fetcher(`${base}/webhooks/${route}`, { method: "POST", body, headers });
    return { http: response.status, ...(await response.json()) };
  }
  return {
    deliver,
    pull(fields) {
      return this.github("pull_request", githubPull(fields));
    },
    review(fields) {
      return this.github("pull_request_review", githubReview(fields));
    },
    github(event, payload, { form = false } = {}) {
      const json = typeof payload === "string" ? payload : JSON.stringify(payload);
      const body = form ? new URLSearchParams({ payload: json }).toString() : json;
      return deliver("github", body, {
        "Content-Type": form ? "application/x-www-form-urlencoded" : "application/json",
        "X-GitHub-Event": event,
        "X-GitHub-Delivery": crypto.randomUUID(),
        "X-Hub-Signature-256": githubSignature(secrets.CAIRN_GITHUB_SECRET, body),
      });
    },
    gitlab: (payload) => deliver("gitlab", JSON.stringify(payload), { "X-Gitlab-Token": secrets.CAIRN_GITLAB_SECRET }),
    report(report) {
      const body = JSON.stringify({ name: "build", attempt: 1, ...report });
      return deliver("ci", body, standardHeaders(secrets.CAIRN_WEBHOOK_SECRET, body));
    },
  };
}
