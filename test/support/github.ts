// GitHub's route for commit statuses, with its documented limits and errors.

export const GITHUB_TOKEN = "dummy-github-token";
const ROUTE = /^\/api\/v3\/repos\/(.+)\/statuses\/([0-9a-f]{40})$/;

export function mockGithub() {
  const github = { statuses: [], times: [], replies: [], limited: 0 };
  const refuse = (status, message, headers) => ({ status, headers, body: JSON.stringify({ message }) });
  const within = (ms) => github.times.filter((time) => time > Date.now() - ms).length;

  /** `replies` are used up first. One that has `isStored` fails after the status is stored. */
  github.answer = (path, headers, body) => {
    const [, repository, commit] = ROUTE.exec(path) ?? [];
    const status = { repository, commit, ...JSON.parse(body) };
    if (!headers.get("User-Agent")) return refuse(403, "Request forbidden by administrative rules.");
    if (headers.get("Authorization") !== `Bearer ${GITHUB_TOKEN}`) return refuse(401, "Bad credentials");
    if (within(60_000) >= 80 || within(3_600_000) >= 500) {
      github.limited++;
      return refuse(403, "You have exceeded a secondary rate limit.", { "retry-after": "60" });
    }
    github.times.push(Date.now());
    const reply = github.replies.shift();
    if (reply?.isStored) github.statuses.push(status);
    if (reply) return refuse(reply.status, reply.message, reply.headers);
    if (!repository?.startsWith("acme/")) return refuse(404, "Not Found");
    const isFull = github.statuses.filter((each) => each.commit === commit).length >= 1000;
    const isState = ["error", "failure", "pending", "success"].includes(status.state);
    if (isFull || !isState || status.description.length > 140) return refuse(422, "Validation Failed");
    github.statuses.push(status);
    return { status: 201, body: "{}" };
  };
  return github;
}

export const mergeGroup = (head_sha, number, action = "checks_requested") => ({
  action,
  repository: { full_name: "acme/shop" },
  merge_group: { head_sha, head_ref: `refs/heads/gh-readonly-queue/release/1/pr-${number}-${"0".repeat(40)}` },
});
