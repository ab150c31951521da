// The real previews of tests/fixtures/previews, and ways to make other input from their steps.
import { readFileSync } from "node:fs";
import { cli, fixture } from "./cli";

export const real = (name: string) => JSON.parse(readFileSync(fixture(`previews/${name}.json`), "utf8"));

export const nameIn = ({ urn }: any): string => urn.split("::").at(-1);

export function stepOf(preview: string, name: string, op?: string) {
  const step = real(preview).steps.find((one) => nameIn(one) === name && (!op || one.op === op));
  if (!step) throw new Error(`The preview ${preview} has no such step for ${name}.`);
  return step;
}

const NO_CHANGES = real("no-changes");

const STACK_REFRESH = stepOf("refresh", "shop-test", "refresh");

/** The preview without changes as it is with `--refresh`, with these steps added. */
export const previewWith = (steps: object[], more = {}) => ({
  ...NO_CHANGES,
  steps: [STACK_REFRESH, ...NO_CHANGES.steps, ...steps],
  ...more,
});

/** A copy of a step with other properties, and under another name if one is given. */
export function edited(step: any, { name, before, after }: { name?: string; before?: object; after?: object }) {
  const urn = name === undefined ? step.urn : step.urn.slice(0, -nameIn(step).length) + name;
  const state = (given: any, changes = {}) => {
    const naming = name !== undefined && { name, metadata: { ...given?.inputs?.metadata, name } };
    const props = (part: object) => ({ ...part, ...naming, ...changes });
    return given && { ...given, urn, inputs: props(given.inputs), outputs: props(given.outputs) };
  };
  return { ...step, urn, oldState: state(step.oldState, before), newState: state(step.newState, after) };
}

export const report = (input: object | string, ...args: string[]) =>
  cli(["report", ...args], typeof input === "string" ? input : JSON.stringify(input));

export const modelOf = async (input: object) => JSON.parse((await report(input, "--format=json")).stdout);

/** The report's items for one resource. */
export const itemsOf = async (input: object, name: string) =>
  (await modelOf(input)).resources.filter((item) => nameIn(item) === name);
