import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Failure } from "../../core/model/failure.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageProjects, type ShownProject } from "../../core/pages/operations.ts";
import { label } from "../../schema/fields.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { Causes, Marks } from "./findings.tsx";
import { asOptions, Choice, NameList } from "./forms.tsx";
import { page } from "./layout.tsx";
import { boardHref, queryValue, withQuery } from "./links.ts";
import { knownNames } from "./new-names.tsx";
import { Empty, Facts, Pager } from "./parts.tsx";
import { PolicyForm, projectIn, savePolicy } from "./policy-form.tsx";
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
            "Required checks": checks?.length ? <NameList names={checks} /> : checks ? "none" : "the server's list",
            Repositories: policy?.repositories?.join(", "),
            "Most attempts": policy?.max_attempts,
            "Only leads may": policy?.leads_only && `${policy.leads_only.join(" or ")} others' tasks`,
          }}
        />
      )}
    </>
  );
}

/** The project whose form was refused, which may be on any page of the list. A new one has none. */
async function refusedProject(c: AppContext, listed: ShownProject[]): Promise<ShownProject | undefined> {
  const id = projectIn(c.get("form"));
  const onPage = listed.find((project) => project.id === id);
  if (onPage || !label.safeParse(id).success) return onPage;
  const [project] = (await invoke(pageProjects, callerOf(c), { id })).projects;
  return project?.policy || c.get("form").has("existing") ? project : undefined;
}

async function projectsPage(c: AppContext, failure?: Failure): Promise<Response> {
  const after = queryValue(c, "after");
  const { projects, later } = await invoke(pageProjects, callerOf(c), { after });
  if (after && projects.length === 0 && !failure) return c.redirect("/ui/projects");
  const { setsPolicy } = powersOf(c);
  const refused = failure && (await refusedProject(c, projects));
  if (refused && !projects.includes(refused)) projects.unshift(refused);
  const knownChecks = setsPolicy ? await knownNames(c, "check") : [];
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
            <PolicyForm
              c={c}
              project={project}
              knownChecks={knownChecks}
              failure={project === refused ? failure : undefined}
            />
          )}
        </section>
      ))}
      <Pager
        links={{ "From the start": after && c.req.path, More: later && withQuery(c.req.path, { after: later }) }}
      />
      {setsPolicy && <PolicyForm c={c} knownChecks={knownChecks} failure={refused ? undefined : failure} />}
    </div>,
    { title: "Projects", section: "Projects", status: failure?.status },
  );
}

export const projects = new Hono<AppEnv>()
  .get("/", (c) => projectsPage(c))
  .post("/", async (c) => {
    const failure = await refusalOf(c, () => savePolicy(c));
    return failure ? projectsPage(c, failure) : c.redirect("/ui/projects", 303);
  });
