// The kinds of class beside StorageClass, with which they share their metadata and their parameters.
import { type Field, SUBJECTS, type Subject } from "./subjects";

const { fields, leftOut } = SUBJECTS.StorageClass;
const metadata = fields.filter(({ path }) => /^metadata\.|^adopt$/.test(path));
const parameters = fields.find(({ path }) => path === "parameters");
const own = (path: string, values: unknown[]): Field => ({ path, values, read: ({ primary }) => [primary[path]] });
const DRIVERS = ["example.com/a", "example.com/b"];

export const CLASS_SUBJECTS: Record<string, Subject> = {
  VolumeAttributesClass: {
    type: "VolumeAttributesClass",
    kind: "VolumeAttributesClass",
    base: { "metadata.name": "$id-one", driverName: DRIVERS[0], parameters: { iops: "3000" } },
    core: ["parameters", "metadata.name"],
    fields: [...metadata, own("driverName", DRIVERS), own("parameters", parameters.values.filter(Boolean))],
    leftOut,
    patches: [{ metadata: { annotations: { "example.com/note": "drifted" } } }],
  },

  VolumeSnapshotClass: {
    type: "VolumeSnapshotClass",
    kind: "VolumeSnapshotClass",
    base: { "metadata.name": "$id-one", driver: DRIVERS[0], deletionPolicy: "Delete" },
    core: ["parameters", "metadata.name"],
    fields: [
      ...metadata,
      own("driver", DRIVERS),
      own("deletionPolicy", ["Delete", "Retain"]),
      parameters,
      {
        path: "isDefault",
        values: [null, false, true],
        read: ({ primary }) => [
          primary.metadata.annotations?.["snapshot.storage.kubernetes.io/is-default-class"] === "true",
        ],
        mayBeFilled: true,
      },
    ],
    leftOut,
    patches: [{ deletionPolicy: "Retain" }, { driver: "example.com/drifted" }, { parameters: { drifted: "true" } }],
  },
};

export const subjectOf = (type: string) => SUBJECTS[type] ?? CLASS_SUBJECTS[type];
