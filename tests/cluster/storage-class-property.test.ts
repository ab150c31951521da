import fc from "fast-check";
import { kube, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { expectEmptyPlan } from "../support/lifecycle";
import { createClass, expectLive, meaning, PROVISIONER, storageClass, zones } from "../support/storage-class";

const choices = {
  provisioner: [PROVISIONER, "example.com/other"],
  parameters: [undefined, {}, { a: "true" }, { a: true }, { a: "1", b: "" }],
  reclaimPolicy: [undefined, "Delete", "Retain"],
  volumeBindingMode: [null, "Immediate", "WaitForFirstConsumer"],
  allowVolumeExpansion: [undefined, false, true, "true"],
  mountOptions: [undefined, [], ["a"], ["a", "b"], ["b", "a"]],
  allowedTopologies: [undefined, [zones("a", "b")], [zones("b", "a")], [zones("a"), zones("b")]],
  labels: [undefined, { a: "1" }, { a: "2", b: "" }],
  annotations: [undefined, { a: "1" }, { b: "1" }],
};
const IMMUTABLE = ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"];

const edit = fc.constantFrom(
  ...Object.entries(choices).flatMap(([key, values]) => values.map((value) => ({ [key]: value }))),
);
const outsideChange = fc.constantFrom<any>(
  "delete",
  "recreate with another policy",
  { allowVolumeExpansion: true },
  { allowVolumeExpansion: null },
  { mountOptions: ["by-hand"] },
  { allowedTopologies: [zones("z")] },
  { metadata: { labels: { a: "by-hand" } } },
  { metadata: { labels: { a: null, foreign: "1" } } },
  { metadata: { annotations: { b: null, foreign: "1" } } },
);
const round = fc.record({
  edits: fc.array(edit, { maxLength: 3 }),
  outside: fc.option(outsideChange, { freq: 2 }),
  refreshFirst: fc.boolean(),
});

async function interfere(name: string, change: any) {
  const live = await kube.find("StorageClass", name);
  if (!live || !change) return;
  if (typeof change === "object") return kube.patch("StorageClass", name, change);
  await kube.delete("StorageClass", name);
  if (change === "delete") return;
  const { labels, annotations } = live.metadata ?? {};
  const reclaimPolicy = live.reclaimPolicy === "Retain" ? "Delete" : "Retain";
  return createClass(kube, name, { ...live, reclaimPolicy, metadata: { labels, annotations } });
}

/** The declared keys, and whichever live ones the program had not declared. */
function withOthers(live: object = {}, before: object = {}, now: object = {}) {
  return { ...Object.fromEntries(Object.entries(live).filter(([key]) => !(key in before))), ...now };
}

test("after any edits and outside changes, the plan is true, the class matches, and nothing is left to do", async () => {
  const property = fc.asyncProperty(fc.array(round, { minLength: 3, maxLength: 6 }), async (rounds) => {
    const name = unique("random");
    const stack = new Driver();
    let settings: any = { provisioner: PROVISIONER };
    for (const { edits, outside, refreshFirst } of rounds) {
      const previous = settings;
      settings = Object.assign({}, previous, ...edits);
      const { labels, annotations, ...fields } = settings;
      const program = { [name]: storageClass({ ...fields, metadata: { labels, annotations } }) };
      await interfere(name, outside);

      const before = await kube.find("StorageClass", name);
      const was = before && meaning(before);
      const metadata = {
        labels: withOthers(was?.labels, previous.labels, labels),
        annotations: withOthers(was?.annotations, previous.annotations, annotations),
      };
      const wanted = meaning({ ...fields, metadata });
      const replaces = was && IMMUTABLE.some((key) => JSON.stringify(was[key]) !== JSON.stringify(wanted[key]));

      if (outside && refreshFirst) await stack.refresh();
      const options = { refresh: outside !== null && !refreshFirst };
      const planned = (await stack.preview(program, options)).changes[name];
      if (!before) expect(planned).toBe("create");
      else expect(replaces ? ["replace"] : ["update", undefined]).toContain(planned);
      expect((await stack.up(program, options)).changes[name]).toBe(planned);

      const after = await expectLive(kube, name, { ...fields, metadata });
      expect(after.metadata?.uid === before?.metadata?.uid).toBe(Boolean(before) && !replaces);
      await expectEmptyPlan(stack);
    }
    await stack.destroy();
    expect(await kube.find("StorageClass", name)).toBeUndefined();
  });
  await fc.assert(property, { seed: 1, numRuns: 15 });
});
