import { CLUSTER_FIELD } from "../../core/common-fields";
import type { Field, FieldTable, PathOf } from "../../core/field";
import { dnsLabel, dnsSubdomain } from "../../core/names";
import { map, quantity, text } from "../../core/shape";
import type { StatefulSetVolumesArgs } from "./resource";

const OTHER_SET = "The volumes of the earlier StatefulSet stay as they are.";

export const STATEFUL_SET_VOLUMES: FieldTable = {
  type: "StatefulSetVolumes",
  namedBy: "statefulSet",
  fields: [
    {
      path: "statefulSet.name",
      shape: text(dnsLabel),
      effect: "replace",
      consequence: OTHER_SET,
      required: { fix: "Name the StatefulSet whose volumes are to grow." },
    },
    {
      path: "statefulSet.namespace",
      shape: text(dnsLabel),
      default: "default",
      effect: "replace",
      consequence: OTHER_SET,
    },
    {
      path: "storage",
      shape: map(quantity("1Mi"), dnsSubdomain),
      effect: "patch",
      consequence: "Claims grow in place, and no pod restarts. A removed key leaves its claims as they are.",
    },
    {
      path: "volumeAttributesClassName",
      shape: map(text(dnsSubdomain), dnsSubdomain),
      effect: "patch",
      consequence:
        "Claims switch to the new attributes class in place, and no pod restarts. A removed key leaves its claims as they are.",
    },
    CLUSTER_FIELD,
  ] satisfies Field<PathOf<StatefulSetVolumesArgs>>[],
  crossCheck: ({ storage, volumeAttributesClassName }) =>
    (storage ?? volumeAttributesClassName)
      ? []
      : [{ path: "storage", message: 'is required. Give a size for each claim template, such as { data: "50Gi" }.' }],
};
