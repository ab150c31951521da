// A job that a role is for, and the proof that the job needs some of that role's rights.
import { sandbox } from "../../support/cluster";
import type { Result } from "../../support/description";
import { Driver } from "../../support/driver";
import { expectEmptyPlan } from "../../support/lifecycle";
import { holderOf, without } from "../../support/roles";
import type { Scenario } from "../scenario";
import { server } from "../server-world";

export type Env = { KUBECONFIG: string };

/** What a job works on. The administrator has set it up. */
export interface Scene {
  namespace?: string;
  run(env: Env): Promise<{ ok: boolean; output: string }>;
  /** Throws unless the job's result is there. */
  verify?(env: Env): Promise<unknown>;
  cleanUp?(): Promise<unknown>;
}

/** How a missing right shows: the job fails and says so, it says so and goes on, or a check's result is gone. */
export type Symptom = ({ fails: RegExp } | { warns: RegExp } | { loses: RegExp }) & {
  /** API servers before this minor version of Kubernetes do not ask for the right. */
  since?: number;
};

export interface Job {
  role: string;
  name: string;
  /** The roles that it is bound beside. */
  beside?: string[];
  prepare(): Promise<Scene>;
  /** The rights that this job is the proof of. Without any, it only shows that the role is enough. */
  needs?: Record<string, Symptom>;
  /** A run without one of those rights changes nothing, so one scene serves all runs. */
  isHarmless?: boolean;
  /** The job is a check that ends in a refusal. */
  refuses?: boolean;
}

/** `rights` has the verbs by resource, as in `{ pods: "get list" }`. */
export function each(rights: Record<string, string>, symptomOf: (verb: string, resource: string) => Symptom) {
  return Object.fromEntries(
    Object.entries(rights).flatMap(([resource, verbs]) =>
      verbs.split(" ").map((verb) => [`${verb} ${resource}`, symptomOf(verb, resource)] as const),
    ),
  );
}

/** Without each of these, the job fails with a message that names it. */
export const denied = (rights: Record<string, string>) =>
  each(rights, (verb, resource) => ({ fails: new RegExp(`"${verb}" on "${resource}"`) }));

export const accountOf = ({ ok, output, changes }: Result) => ({ ok, output: output + JSON.stringify(changes) });

/** The same stack, in the hands of another user. */
export const runBy = (env: Env, { project, entries }: Driver) => new Driver({ env, project, entries });

/** An operation of the fault matrix, followed by a preview and a refresh. */
export function operation(scenario: Scenario) {
  return async (): Promise<Scene> => {
    const trial = await scenario(server);
    let stack: Driver;
    return {
      ...trial,
      async run(env) {
        stack = runBy(env, trial.stack);
        return accountOf(await stack.up(trial.program, { mayFail: true }));
      },
      async verify() {
        await trial.verify();
        await expectEmptyPlan(stack);
      },
    };
  };
}

async function withScene(job: Job, use: (scene: Scene) => Promise<void>) {
  const scene = await job.prepare();
  await use(scene).finally(() => scene.cleanUp?.());
}

function holding({ role, beside = [] }: Job, { namespace }: Scene, ...lacked: string[]) {
  return holderOf([without(role, ...lacked), ...beside], namespace);
}

const patternOf = (symptom: Symptom) =>
  "fails" in symptom ? symptom.fails : "warns" in symptom ? symptom.warns : symptom.loses;

async function expectEnough(job: Job, scene: Scene, env: Env) {
  const { ok, output } = await scene.run(env);
  if (ok === Boolean(job.refuses)) throw new Error(`The role is not enough:\n${output}`);
  for (const symptom of Object.values(job.needs ?? {})) {
    if ("loses" in symptom) expect(output).toMatch(symptom.loses);
    else expect(output).not.toMatch(patternOf(symptom));
  }
  await scene.verify?.(env);
}

async function expectNeeded(job: Job, scene: Scene, right: string, symptom: Symptom) {
  const env = await holding(job, scene, right);
  if (Number(sandbox.kubernetes.split(".")[1]) < (symptom.since ?? 0)) return expectEnough(job, scene, env);
  const { ok, output } = await scene.run(env);
  const shows = patternOf(symptom).test(output) !== "loses" in symptom && !(ok && "fails" in symptom);
  if (!shows) throw new Error(`Expected ${Object.keys(symptom)[0]} ${patternOf(symptom)}, but got:\n${output}`);
}

/** Runs the job without each right that it needs, and then with the whole role. */
export async function prove(job: Job) {
  const failures: string[] = [];
  const attempt = (name: string, work: Promise<void>) =>
    work.catch((error) => void failures.push(`${name}: ${error.stack}`));
  const runAll = async (on: (use: (scene: Scene) => Promise<void>) => Promise<void>) => {
    for (const [right, symptom] of Object.entries(job.needs ?? {})) {
      await attempt(
        `Without ${right}`,
        on((scene) => expectNeeded(job, scene, right, symptom)),
      );
    }
    await attempt(
      "With the whole role",
      on(async (scene) => expectEnough(job, scene, await holding(job, scene))),
    );
  };
  await (job.isHarmless
    ? withScene(job, (scene) => runAll((use) => use(scene)))
    : runAll((use) => withScene(job, use)));
  if (failures.length > 0) throw new Error(failures.join("\n\n"));
}
