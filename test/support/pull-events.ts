// Deliveries about pull requests, with the fields that Cairn reads.

export const hashOf = (digit) => digit.repeat(40);
export const secondsFromNow = (seconds = 0) => `${new Date(Date.now() + seconds * 1000).toISOString().slice(0, 19)}Z`;

export function githubPull({
  head = hashOf("a"),
  state = "open",
  number = 1,
  repository = "acme/shop",
  base = "main",
  at = secondsFromNow(),
  landed = hashOf("f"),
  before,
} = {}) {
  const merged = state === "merged";
  return {
    action: state === "open" ? (before ? "synchronize" : "opened") : "closed",
    before,
    repository: { full_name: repository, default_branch: "main" },
    pull_request: {
      ...{ number, merged, state: merged ? "closed" : state, updated_at: at, merged_at: merged ? at : null },
      ...{ head: { sha: head }, base: { ref: base }, merge_commit_sha: landed },
      html_url: `https://github.example/${repository}/pull/${number}`,
      user: { login: "author" },
      merged_by: merged ? { login: "merger" } : null,
    },
  };
}

export function githubReview({ verdict, id = 1, association = "MEMBER", action = "submitted", ...pull }) {
  const event = githubPull(pull);
  const { head, updated_at, html_url } = event.pull_request;
  const review = {
    ...{ id, state: verdict, commit_id: head.sha, submitted_at: pull.submitted ?? updated_at },
    ...{ author_association: association, user: { login: "reviewer" }, body: "The text of a review" },
    html_url: `${html_url}#pullrequestreview-${id}`,
  };
  return { ...event, action, review };
}

export function gitlabRequest({
  head = hashOf("a"),
  state = "opened",
  action = "open",
  at = secondsFromNow(),
  ...rest
} = {}) {
  return {
    object_kind: "merge_request",
    user: { id: 7, username: "member" },
    project: { path_with_namespace: "acme/team/shop", default_branch: "main" },
    object_attributes: {
      ...{ iid: 3, state, action, target_branch: "main", last_commit: { id: head } },
      updated_at: at.replace("T", " ").replace("Z", " UTC"),
      url: "https://gitlab.example/acme/team/shop/-/merge_requests/3",
      ...rest,
    },
  };
}
