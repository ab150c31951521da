// Drawn histories of a StatefulSetVolumes on the real API server. The model has no StatefulSets but our own.
import fc from "fast-check";
import { kube } from "../support/cluster";
import { Driver } from "../support/driver";
import { ForeignSet } from "../support/foreign-set";
import { killAfter } from "../support/interruptions";
import { expectEmptyPlan } from "../support/lifecycle";
import { uidsOf } from "../support/lockserver";

const { KUBE_STORAGE_SEED = "1", KUBE_STORAGE_SERVER_HISTORIES = "3" } = process.env;

const move = fc.record({
  edit: fc.constantFrom("grow data", "grow wal", "undo", "none"),
  command: fc.constantFrom("up", "kill", "kill", "refresh", "replace", "destroy", "scale up", "scale down"),
  write: fc.integer({ min: 1, max: 10 }),
});
const history = fc.record({
  whenDeleted: fc.constantFrom("Delete", "Retain"),
  moves: fc.array(move, { minLength: 6, maxLength: 8 }),
});
const histories = fc.sample(history, {
  seed: Number(KUBE_STORAGE_SEED),
  numRuns: Number(KUBE_STORAGE_SERVER_HISTORIES),
});

test.concurrent.each(histories)(
  "history %# loses no claim and no pod, and ends with an empty plan",
  async ({ whenDeleted, moves }) => {
    const set = await ForeignSet.prepare({
      persistentVolumeClaimRetentionPolicy: { whenDeleted, whenScaled: "Retain" },
    });
    const stack = new Driver();
    await set.apply(set.manifest({ data: "1Gi", wal: "1Gi" }));
    const before = await set.identity();
    const seen = new Set<string>();
    const edits = [{ data: 1, wal: 1 }];
    const program = () =>
      set.program(Object.fromEntries(Object.entries(edits.at(-1)).map(([name, size]) => [name, `${size}Gi`])));
    const scale = async (replicas: number) => {
      const found = await kube.find("StatefulSet", "db", set.namespace);
      if (!found || found.metadata.deletionTimestamp) return;
      await kube.patch("StatefulSet", "db", { spec: { replicas } }, set.namespace);
      await set.settled();
    };
    /** An undo may ask for less than a growth has reached, which is the one refusal. */
    const up = async (options = {}) => {
      const result = await stack.up(program(), { ...options, mayFail: true });
      if (!result.ok) expect(result.errors()).toMatch(/^(storage\.\w+: volumes cannot shrink.*\n?)+$/);
    };

    for (const { edit, command, write } of moves) {
      const [, template] = edit.split(" ");
      const largest = Math.max(...edits.map((sizes) => Math.max(sizes.data, sizes.wal)));
      if (template) edits.push({ ...edits.at(-1), [template]: largest + 1 });
      if (edit === "undo" && edits.length > 1) edits.pop();
      if (command === "up") await up();
      if (command === "kill" && (await stack.preview(program(), { mayFail: true })).ok)
        await killAfter(stack, program(), write);
      if (command === "refresh") await stack.refresh();
      if (command === "replace") await up({ replace: ["volumes"] });
      if (command === "destroy") await stack.destroy();
      if (command.startsWith("scale")) await scale(command === "scale up" ? 3 : 1);
      const claims = (await set.claims()).filter(({ metadata }) => !metadata.deletionTimestamp);
      expect(uidsOf(claims)).toEqual(expect.arrayContaining([...seen]));
      for (const uid of uidsOf(claims)) seen.add(uid);
      expect(uidsOf(await set.pods())[0]).toBe(before.pods[0]);
    }

    edits.push({ data: 50, wal: 40 });
    await stack.up(program(), { refresh: true });
    await set.settled();
    await expectEmptyPlan(stack);
    const { spec, tags, revisions, pods } = await set.identity();
    expect([{ ...spec, replicas: 2 }, tags, revisions, pods[0]]).toEqual([
      before.spec,
      before.tags,
      before.revisions,
      before.pods[0],
    ]);
    expect(await set.templates()).toEqual(["50Gi", "40Gi"]);
    expect(uidsOf(await set.claims()).sort()).toEqual([...seen].sort());
    await kube.delete("Namespace", set.namespace);
  },
);
