import { CONTROL_FIELDS, METADATA_FIELDS, nameField, switching } from "../../core/common-fields";
import type { Field, FieldTable, PathOf } from "../../core/field";
import { dnsSubdomain } from "../../core/names";
import { boolean, oneOf, stringMap, text } from "../../core/shape";
import { SNAPSHOT_CLASSES } from "../../kube/objects";
import { DefaultMarks } from "../default-marks";
import { pastedFields } from "../fields";
import type { VolumeSnapshotClassArgs } from "./resource";

export const SNAPSHOT_DEFAULT = new DefaultMarks(["snapshot.storage.kubernetes.io/is-default-class"]);

export const SNAPSHOT_CLASS: FieldTable = {
  type: "VolumeSnapshotClass",
  fields: [
    nameField(dnsSubdomain, "New snapshots that name the old class fail."),
    ...METADATA_FIELDS,
    {
      path: "driver",
      shape: text(),
      effect: "patch",
      consequence: "Existing snapshots stay with the old driver.",
      required: { fix: 'Name the CSI driver, such as "ebs.csi.aws.com".' },
    },
    {
      path: "deletionPolicy",
      shape: oneOf("Delete", "Retain"),
      effect: "patch",
      consequence: "Existing snapshots keep their old deletion policy.",
      required: { fix: 'Give "Retain" to keep the stored snapshot when its VolumeSnapshot is deleted, or "Delete".' },
    },
    {
      path: "parameters",
      shape: stringMap(),
      effect: "patch",
      consequence: "Existing snapshots keep the parameters that they were made with.",
      freeForm: true,
    },
    {
      path: "isDefault",
      shape: boolean,
      effect: "patch",
      consequence: "Decides which class new snapshots of this driver's volumes get when they name none.",
      outcome: switching(
        "New snapshots of its driver's volumes that name no class get this one.",
        "It is no longer its driver's default.",
      ),
      shared: true,
    },
    ...CONTROL_FIELDS,
    ...pastedFields(SNAPSHOT_CLASSES),
  ] satisfies Field<PathOf<VolumeSnapshotClassArgs>>[],
  crossCheck: (values) => SNAPSHOT_DEFAULT.contradictionsIn(values),
};
