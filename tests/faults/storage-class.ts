import { kube, unique } from "../support/cluster";
import { Driver } from "../support/driver";
import { createClass, expectLive, storageClass, uidOf } from "../support/storage-class";
import { type Scenarios, THEIR_LABEL, type Trial } from "./scenario";

interface Change {
  /** Who made the class that exists, if one does. */
  madeBy?: "stack" | "hand";
  /** The arguments afterwards. Without them, the class is deleted. */
  args?: object;
  keepsUid?: boolean;
  renames?: boolean;
}

const BEFORE = { parameters: { type: "gp2" }, mountOptions: ["noatime"] };

async function prepare({ madeBy, args, keepsUid = false, renames = false }: Change): Promise<Trial> {
  const stack = new Driver();
  const oldName = unique("class");
  const name = renames ? unique("renamed") : oldName;
  if (madeBy === "stack") await stack.up({ sc: storageClass({ ...BEFORE, metadata: { name: oldName } }) });
  if (madeBy === "hand") await createClass(kube, oldName, BEFORE);
  if (madeBy) await kube.patch("StorageClass", oldName, { metadata: { labels: THEIR_LABEL } });
  const uid = await uidOf(kube, oldName);
  const carriesLabels = Boolean(madeBy && args && !renames);
  const existing = async () =>
    (await kube.list("StorageClass"))
      .filter(({ metadata }) => metadata?.name === oldName || JSON.stringify(metadata).includes(stack.project))
      .map(({ metadata }) => String(metadata?.name));

  return {
    stack,
    program: args ? { sc: storageClass({ ...args, metadata: { name } }) } : {},
    path: `/apis/storage.k8s.io/v1/storageclasses/${name}`,
    carriesLabels,
    async verify() {
      expect(await existing()).toEqual(args ? [name] : []);
      if (!args) return;
      const labels = { ...(await kube.get("StorageClass", name)).metadata?.labels, ...(carriesLabels && THEIR_LABEL) };
      const live = await expectLive(kube, name, { ...args, metadata: { labels } });
      expect(live.metadata?.uid === uid).toBe(keepsUid);
    },
    async cleanUp() {
      for (const left of await existing()) await kube.delete("StorageClass", left);
    },
  };
}

export const STORAGE_CLASS_SCENARIOS: Scenarios = {
  create: () => prepare({ args: BEFORE }),
  update: () =>
    prepare({ madeBy: "stack", args: { ...BEFORE, mountOptions: [], allowVolumeExpansion: true }, keepsUid: true }),
  replace: () => prepare({ madeBy: "stack", args: { ...BEFORE, reclaimPolicy: "Retain" } }),
  rename: () => prepare({ madeBy: "stack", args: BEFORE, renames: true }),
  adopt: () =>
    prepare({ madeBy: "hand", args: { ...BEFORE, allowVolumeExpansion: true, adopt: true }, keepsUid: true }),
  delete: () => prepare({ madeBy: "stack" }),
};
