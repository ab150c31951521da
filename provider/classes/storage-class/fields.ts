import { CONTROL_FIELDS, METADATA_FIELDS, nameField, switching } from "../../core/common-fields";
import type { Field, FieldTable, PathOf } from "../../core/field";
import { dnsSubdomain, qualifiedName, qualifiedNameInAnyCase } from "../../core/names";
import { boolean, list, object, oneOf, set, text } from "../../core/shape";
import { STORAGE_CLASSES } from "../../kube/objects";
import { parameters, pastedFields } from "../fields";
import { DEFAULT_MARKS } from "./default-class";
import { foreseeDefaults } from "./foresight";
import type { StorageClassArgs } from "./resource";

const requirement = object({ key: text(qualifiedName), values: set(text(undefined, { keepEmpty: true })) }, [
  "key",
  "values",
]);
const term = object({ matchLabelExpressions: set(requirement, "key") });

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
      shape: parameters,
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
      consequence: "The change also applies to existing claims.",
      outcome: switching("Its claims can now grow.", "Its claims can no longer grow."),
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
      outcome: switching("New claims that name no class get this one.", "It is no longer the default."),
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
      consequence:
        "Once it is true in state, the class cannot be deleted or renamed while a claim or a StatefulSet names it.",
      outcome: switching(
        "From the next update on, it cannot be deleted or renamed while it is in use.",
        "From the next update on, it can be deleted while it is in use.",
      ),
    },
    ...CONTROL_FIELDS,
    ...pastedFields(STORAGE_CLASSES),
  ] satisfies Field<PathOf<StorageClassArgs>>[],
  crossCheck: (values) => DEFAULT_MARKS.contradictionsIn(values),
  foresee: foreseeDefaults,
};
