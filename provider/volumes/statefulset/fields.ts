import type { Field, FieldTable, PathOf } from "../../core/field";
import { dnsLabel, dnsSubdomain } from "../../core/names";
import { map, text } from "../../core/shape";
import { MOVE_FIELDS, requireSetting, settingFields } from "../foreign/fields";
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
      required: { fix: "Name the StatefulSet whose volumes are to change." },
    },
    {
      path: "statefulSet.namespace",
      shape: text(dnsLabel),
      default: "default",
      effect: "replace",
      consequence: OTHER_SET,
    },
    ...settingFields((shape) => map(shape, dnsSubdomain)),
    ...MOVE_FIELDS,
  ] satisfies Field<PathOf<StatefulSetVolumesArgs>>[],
  crossCheck: (values) => requireSetting(values, 'a size for each claim template, such as { data: "50Gi" }'),
};
