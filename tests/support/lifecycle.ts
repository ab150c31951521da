import type { Program, Runner, RunOptions } from "./description";

export async function expectEmptyPlan(stack: Runner, options: RunOptions = {}) {
  expect((await stack.preview(undefined, { ...options, refresh: false })).changes).toEqual({});
  expect((await stack.preview(undefined, { ...options, refresh: true })).changes).toEqual({});
}

/**
 * One step in a stack's life: exactly `changes` are planned and then carried out, `verify` accepts the live objects,
 * and nothing is left to do, with or without a refresh.
 */
export async function step(
  stack: Runner,
  program: Program,
  changes: Record<string, string>,
  verify: () => unknown,
  options: RunOptions = {},
) {
  const preview = await stack.preview(program, options);
  expect(preview.changes).toEqual(changes);
  const up = await stack.up(program, options);
  expect(up.changes).toEqual(changes);
  await verify();
  await expectEmptyPlan(stack, { env: options.env });
  return { preview, up };
}

/** The errors of a run that must fail. */
export async function failure(stack: Runner, command: "preview" | "up", program?: Program, options: RunOptions = {}) {
  const result = await stack[command](program, { ...options, mayFail: true });
  expect(result).toMatchObject({ ok: false });
  return result.errors();
}
