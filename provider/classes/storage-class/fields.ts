import { CONTROL_FIELDS, METADATA_FIELDS, nameField } from "../../core/common-fields";
import type { Fault } from "../../core/fault";
import type { Field, FieldTable, PathOf, Values } from "../../core/field";
import { dnsSubdomain, qualifiedName, qualifiedNameInAnyCase } from "../../core/names";
import { boolean, limited, list, object, oneOf, type Shape, set, stringMap, text } from "../../core/shape";
import { member, UNKNOWN } from "../../util/json";
import { childPath, getAt } from "../../util/path";
import { DEFAULT_ANNOTATIONS } from "./default-class";
import { foreseeDefaults } from "./foresight";
import type { StorageClassArgs } from "./resource";

const requirement = object({ key: text(qualifiedName), values: set(text(undefined, { keepEmpty: true })) }, [
  "key",
  "values",
]);
const term = object({ matchLabelExpressions: set(requirement, "key") });
const dropped: Shape = { type: "ignored", read: () => undefined };
const CARRIED_OVER = "Accepted, so that a manifest can be pasted in.";

export const STORAGE_CLASS: FieldTable = {
  type: "StorageClass",
  fields: [
    nameField(dnsSubdomain, "Claims of the old class keep working but can no longer grow."),
    ...METADATA_FIELDS,
    {
      path: "provisioner",
      shape: text(qualifiedNameInAnyCase),
      effect: "replace",
      consequence: "Existing volumes stay with the old provisioner.",
      required: { fix: 'Name the CSI driver, such as "ebs.csi.aws.com".' },
    },
    {
      path: "parameters",
      shape: limited(
        stringMap((key) => (key === "" ? "must not be empty." : undefined)),
        { kibibytes: 256, entries: 512 },
      ),
      effect: "replace",
      consequence: "Existing volumes keep the parameters that they were made with.",
      freeForm: true,
    },
    {
      path: "reclaimPolicy",
      shape: oneOf("Delete", "Retain"),
      default: "Delete",
      effect: "replace",
      consequence: "Existing volumes keep their old reclaim policy, unless applyToExistingVolumes is set.",
    },
    {
      path: "volumeBindingMode",
      shape: oneOf("Immediate", "WaitForFirstConsumer"),
      default: "Immediate",
      effect: "replace",
      consequence: "Claims that are already bound stay as they are.",
    },
    {
      path: "allowVolumeExpansion",
      shape: boolean,
      default: false,
      omitDefault: true,
      effect: "patch",
      consequence: "Applies to existing claims too.",
    },
    {
      path: "mountOptions",
      shape: list(text(undefined, { keepEmpty: true })),
      effect: "patch",
      consequence: "Only new volumes get the new mount options, unless applyToExistingVolumes is set.",
      freeForm: true,
    },
    {
      path: "allowedTopologies",
      shape: { ...set(term), type: "list of { matchLabelExpressions: [{ key, values }] }" },
      effect: "patch",
      consequence: "Existing volumes stay where they are.",
    },
    {
      path: "isDefault",
      shape: boolean,
      effect: "patch",
      consequence: "Decides which class new claims get when they name none.",
      shared: true,
    },
    {
      path: "applyToExistingVolumes",
      shape: boolean,
      effect: "record",
      consequence:
        "While it is true, the volumes that the class has provisioned get its reclaim policy and mount options.",
    },
    {
      path: "refuseDeleteInUse",
      shape: boolean,
      effect: "record",
      consequence: "Once true has been applied, deleting or renaming the class fails while a claim names it.",
    },
    ...CONTROL_FIELDS,
    { path: "metadata.namespace", shape: dropped, effect: "none", consequence: "A StorageClass has no namespace." },
    { path: "apiVersion", shape: oneOf("storage.k8s.io/v1"), effect: "none", consequence: CARRIED_OVER },
    { path: "kind", shape: oneOf("StorageClass"), effect: "none", consequence: CARRIED_OVER },
  ] satisfies Field<PathOf<StorageClassArgs>>[],
  crossCheck: contradictedDefault,
  foresee: foreseeDefaults,
};

function contradictedDefault(values: Values): Fault[] {
  if (typeof values.isDefault !== "boolean") return [];
  return DEFAULT_ANNOTATIONS.filter((key) => {
    const declared = member(getAt(values, "metadata.annotations"), key);
    return declared !== undefined && declared !== UNKNOWN && (declared === "true") !== values.isDefault;
  }).map((key) => ({
    path: childPath("metadata.annotations", key),
    message: "is at odds with isDefault. Remove the annotation: isDefault manages it.",
  }));
}
