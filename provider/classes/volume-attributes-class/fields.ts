import { CONTROL_FIELDS, METADATA_FIELDS, nameField } from "../../core/common-fields";
import type { Field, FieldTable, PathOf } from "../../core/field";
import { dnsSubdomain, qualifiedNameInAnyCase } from "../../core/names";
import { text } from "../../core/shape";
import { ATTRIBUTES_CLASSES } from "../../kube/objects";
import { parameters, pastedFields } from "../fields";
import type { VolumeAttributesClassArgs } from "./resource";

const ONLY_UNUSED = "Refused while a claim or a volume uses the class.";

export const ATTRIBUTES_CLASS: FieldTable = {
  type: "VolumeAttributesClass",
  fields: [
    nameField(dnsSubdomain, "The old class can be deleted only once no claim or volume uses it."),
    ...METADATA_FIELDS,
    {
      path: "driverName",
      shape: text(qualifiedNameInAnyCase),
      effect: "replace",
      consequence: ONLY_UNUSED,
      required: { fix: 'Name the CSI driver, such as "ebs.csi.aws.com".' },
    },
    {
      path: "parameters",
      shape: parameters,
      effect: "replace",
      consequence: ONLY_UNUSED,
      required: { fix: "Give at least one, such as { iops: 4000 }." },
      freeForm: true,
    },
    ...CONTROL_FIELDS,
    ...pastedFields(ATTRIBUTES_CLASSES),
  ] satisfies Field<PathOf<VolumeAttributesClassArgs>>[],
};
