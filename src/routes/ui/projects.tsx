import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { Failure } from "../../core/model/failure.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageProjects, type ShownProject } from "../../core/pages/operations.ts";
import { projectSetPolicy } from "../../core/projects/operations.ts";
import { LIBERTIES } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { Causes, Marks } from "./findings.tsx";
import { asOptions, Choice, Field, GateChoices, linesOf, onceOnly, PostForm, textIn } from "./forms.tsx";
import { page } from "./layout.tsx";
import { boardHref, queryValue, withQuery } from "./links.ts";
import { Empty, Facts, Pager } from "./parts.tsx";
import { powersOf } from "./powers.ts";
import { Refusal, refusalOf } from "./refusal.tsx";

export async function ProjectChoice({ c, value }: { c: AppContext; value?: string }): Promise<JSX.Element> {
  const { projects } = await invoke(pageProjects, callerOf(c), {});
  return (
    <Choice
      label="Project"
      name="project_id"
      options={asOptions(projects.map(({ id }) => id))}
      value={value}
      none="All"
    />
  );
}

interface FormProps {
  c: AppContext;
  /** Absent for a project that has no task or policy yet. */
  project?: ShownProject;
  /** The form that was just refused, if it is this one. */
  sent?: URLSearchParams;
}

function PolicyForm({ c, project, sent }: FormProps): JSX.Element {
  const { gates = [], required_checks, max_attempts, leads_only, repositories, policy_index } = project?.policy ?? {};
  const reserved: string[] = sent?.getAll("leads_only") ?? leads_only ?? [];
  const hidden = { seen: policy_index ?? "", ...(project && { id: project.id }) };
  return (
    <details open={sent !== undefined}>
      <summary>{project ? "Change policy" : "Set a policy for a new project"}</summary>
      <PostForm c={c} action="/ui/projects" layout="stack" hidden={hidden}>
        {!project && <Field label="Project" name="id" value={sent?.get("id") ?? ""} required />}
        <GateChoices
          legend="Gates for each task that is made, moved or reopened here from now on"
          chosen={sent?.getAll("gates") ?? gates}
        />
        <Field
          label="Required checks"
          name="required_checks"
          rows={3}
          value={sent ? textIn(sent, "required_checks") : required_checks?.join("\n")}
          hint="The names of CI checks, one on each line. With none, the server's own list applies."
        />
        <label class="choice">
          <input
            type="checkbox"
            name="replaces"
            checked={sent ? sent.has("replaces") : required_checks?.length === 0}
          />
          With none, require no check at all
        </label>
        <Field
          label="Repositories"
          name="repositories"
          rows={2}
          value={sent ? textIn(sent, "repositories") : repositories?.join("\n")}
          hint="Like acme/shop, one on each line. Only a merge in one of them counts. With none, any does."
        />
        <Field
          label="Most attempts"
          name="max_attempts"
          value={sent?.get("max_attempts") ?? String(max_attempts ?? "")}
          hint="After this many claims, Cairn stops handing a task out and asks a lead. Empty means no limit."
        />
        {LIBERTIES.map((liberty) => (
          <label class="choice">
            <input type="checkbox" name="leads_only" value={liberty} checked={reserved.includes(liberty)} />
            Only a lead may {liberty} a task that somebody else made
          </label>
        ))}
        <div>
          <button type="submit" class="primary">
            Save policy
          </button>
        </div>
      </PostForm>
    </details>
  );
}

function Summary({ project: { id, policy, problems } }: { project: ShownProject }): JSX.Element {
  const checks = policy?.required_checks;
  return (
    <>
      <h2>
        <a href={boardHref({ project_id: id })}>{id}</a>
        <Marks problems={problems} />
      </h2>
      <Causes problems={problems} />
      {problems.length === 0 && (
        <Facts
          facts={{
            Gates: policy?.gates.join(", ") || "none",
            "Required checks": checks ? checks.join(", ") || "none" : "the server's list",
            Repositories: policy?.repositories?.join(", "),
            "Most attempts": policy?.max_attempts,
            "Only leads may": policy?.leads_only && `${policy.leads_only.join(" or ")} others' tasks`,
          }}
        />
      )}
    </>
  );
}

async function projectsPage(c: AppContext, failure?: Failure): Promise<Response> {
  const after = queryValue(c, "after");
  const { projects, later } = await invoke(pageProjects, callerOf(c), { after });
  if (after && projects.length === 0 && !failure) return c.redirect("/ui/projects");
  const { setsPolicy } = powersOf(c);
  const sent = failure && c.get("form");
  const refused = projects.find(({ id }) => id === sent?.get("id"));
  return page(
    c,
    <div class="reading stack">
      <h1>Projects</h1>
      <p class="muted">A project's policy says what its tasks must pass before they are done.</p>
      <Refusal failure={failure} />
      {projects.length === 0 && (
        <Empty title="No projects yet">A project begins when a task or a policy names it.</Empty>
      )}
      {projects.map((project) => (
        <section class="panel stack">
          <Summary project={project} />
          {setsPolicy && project.problems.length === 0 && (
            <PolicyForm c={c} project={project} sent={project === refused ? sent : undefined} />
          )}
        </section>
      ))}
      <Pager
        links={{ "From the start": after && c.req.path, More: later && withQuery(c.req.path, { after: later }) }}
      />
      {setsPolicy && <PolicyForm c={c} sent={refused ? undefined : sent} />}
    </div>,
    { title: "Projects", section: "Projects", status: failure?.status },
  );
}

/** A policy is replaced whole, so a form that showed an older one would undo somebody's change. */
async function savePolicy(c: AppContext): Promise<void> {
  const form = c.get("form");
  const checks = [...new Set(linesOf(textIn(form, "required_checks")))];
  const repositories = linesOf(textIn(form, "repositories"));
  const id = form.get("id") ?? "";
  const wanted = {
    gates: form.getAll("gates"),
    required_checks: checks.length > 0 || form.has("replaces") ? checks : null,
    max_attempts: form.get("max_attempts")?.trim() || null,
    leads_only: form.has("leads_only") ? form.getAll("leads_only") : null,
    repositories: repositories.length > 0 ? repositories : null,
  };
  const { policy } = (await invoke(pageProjects, callerOf(c), { id })).projects[0] ?? {};
  const stored = { ...policy, max_attempts: policy?.max_attempts?.toString() ?? null };
  const isSame = JSON.stringify(wanted) === JSON.stringify(stored, Object.keys(wanted));
  if (!isSame && String(policy?.policy_index ?? "") !== form.get("seen")) {
    throw new Failure(
      "ERR_CONFLICT",
      `The policy of ${id} changed since you opened the page. It now stands as shown above your form.`,
    );
  }
  await invoke(projectSetPolicy, callerOf(c), { id, ...wanted, ...(await onceOnly(c)) });
}

export const projects = new Hono<AppEnv>()
  .get("/", (c) => projectsPage(c))
  .post("/", async (c) => {
    const failure = await refusalOf(c, () => savePolicy(c));
    return failure ? projectsPage(c, failure) : c.redirect("/ui/projects", 303);
  });
