// The three kinds of class.
import { pathOf } from "../../dev/kube";
import { unique } from "../support/cluster";
import { PROVISIONER } from "../support/storage-class";
import { type Scenario, type Scenarios, THEIR_LABEL } from "./scenario";

interface ClassKind {
  type: "StorageClass" | "VolumeAttributesClass" | "VolumeSnapshotClass";
  /** Each is both the arguments, and the fields that the live object must have. */
  first: object;
  patched: object;
  /** With an immutable field changed, if the kind has one. */
  swapped?: object;
}

interface Change {
  /** Who made the class that exists, if one does. */
  madeBy?: "stack" | "hand";
  /** The fields afterwards. Without them, the class is deleted. */
  fields?: object;
  keepsUid?: boolean;
  renames?: boolean;
}

const OUR_LABEL = { tier: "fast" };

function changing({ type, first }: ClassKind, { madeBy, fields, keepsUid = false, renames }: Change): Scenario {
  return async (world) => {
    const [{ kube }, stack] = [world, world.stack()];
    const oldName = unique("class");
    const name = renames ? unique("renamed") : oldName;
    const declare = (args: object) => ({ class: { type, args } });
    if (madeBy === "stack") await stack.up(declare({ ...first, metadata: { name: oldName } }));
    if (madeBy === "hand") await kube.create(type, { ...first, metadata: { name: oldName } });
    const before = madeBy && (await kube.patch(type, oldName, { metadata: { labels: THEIR_LABEL } }));
    const carriesLabels = Boolean(madeBy && fields && !renames);
    // A swap's note has another name, and carries the stack's marks.
    const existing = async (): Promise<any[]> =>
      (await kube.list(type)).filter(
        ({ metadata }) => metadata.name === oldName || JSON.stringify(metadata).includes(stack.project),
      );

    return {
      stack,
      program: fields ? declare({ ...fields, metadata: { name, labels: OUR_LABEL }, adopt: madeBy === "hand" }) : {},
      path: pathOf(type, name),
      carriesLabels,
      losesLateLabels: true,
      // Kubernetes takes a moment to remove its finalizer from a deleted VolumeAttributesClass.
      awaitRest: () =>
        world.eventually(async () =>
          expect((await existing()).filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]),
        ),
      async verify() {
        const found = await existing();
        expect(found.map(({ metadata }) => metadata.name)).toEqual(fields ? [name] : []);
        if (!fields) return;
        const [{ metadata, apiVersion: _version, kind: _kind, ...live }] = found;
        expect(live).toEqual(fields);
        expect(metadata.labels).toMatchObject({ ...OUR_LABEL, ...(carriesLabels && THEIR_LABEL) });
        expect([metadata.uid === before?.metadata.uid, metadata.deletionTimestamp]).toEqual([keepsUid, undefined]);
      },
      async cleanUp() {
        for (const { metadata } of await existing()) await kube.delete(type, metadata.name);
      },
    };
  };
}

function scenariosOf(kind: ClassKind): Scenarios {
  const { first, patched, swapped } = kind;
  return {
    create: changing(kind, { fields: first }),
    update: changing(kind, { madeBy: "stack", fields: patched, keepsUid: true }),
    ...(swapped && { replace: changing(kind, { madeBy: "stack", fields: swapped }) }),
    rename: changing(kind, { madeBy: "stack", fields: first, renames: true }),
    adopt: changing(kind, { madeBy: "hand", fields: patched, keepsUid: true }),
    delete: changing(kind, { madeBy: "stack" }),
  };
}

const GP2 = {
  provisioner: PROVISIONER,
  parameters: { type: "gp2" },
  reclaimPolicy: "Delete",
  volumeBindingMode: "Immediate",
};
const GOLD = { driverName: "disk.example.com", parameters: { iops: "1000" } };
const DAILY = { driver: "disk.example.com", deletionPolicy: "Delete" };

export const STORAGE_CLASS_SCENARIOS = scenariosOf({
  type: "StorageClass",
  first: { ...GP2, mountOptions: ["noatime"] },
  patched: { ...GP2, allowVolumeExpansion: true },
  swapped: { ...GP2, mountOptions: ["noatime"], reclaimPolicy: "Retain" },
});

/** Only its labels and annotations can be patched. */
export const ATTRIBUTES_CLASS_SCENARIOS = scenariosOf({
  type: "VolumeAttributesClass",
  first: GOLD,
  patched: GOLD,
  swapped: { ...GOLD, parameters: { iops: "2000" } },
});

export const SNAPSHOT_CLASS_SCENARIOS = scenariosOf({
  type: "VolumeSnapshotClass",
  first: DAILY,
  patched: { ...DAILY, deletionPolicy: "Retain", parameters: { fast: "true" } },
});
