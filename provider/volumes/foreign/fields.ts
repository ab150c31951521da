// The rows that both resources have. A StatefulSet's values are given by claim template.

import { CLUSTER_FIELD } from "../../core/common-fields";
import type { Fault } from "../../core/fault";
import type { Field, Values } from "../../core/field";
import { dnsSubdomain, labelValue, qualifiedName, qualifiedNameInAnyCase, type Rule } from "../../core/names";
import { isMark } from "../../core/ownership";
import { boolean, map, object, quantity, type Shape, stringMap, text } from "../../core/shape";
import { ATTRIBUTES_CLASS } from "../fields";
import { COPY_IMAGE } from "../move/manifests";

export const SETTINGS = ["storage", "storageClassName", ATTRIBUTES_CLASS, "labels", "annotations"] as const;

export type Setting = (typeof SETTINGS)[number];

/** As for `kubectl label`, a key that ends in a dash stands for removing it. */
function orRemoval(rule: Rule): Rule {
  return (key) => (isMark(key) ? "is reserved for ownership marks. Remove it." : rule(key.replace(/-$/, "")));
}

const METADATA = 'Set in place. Keys that the program does not name are left alone, and `"KEY-": ""` removes one.';

const KEPT = "The claims keep what they have.";

export function settingFields(shaped: (shape: Shape) => Shape): Field<Setting>[] {
  const row = (path: Setting, shape: Shape, consequence: string): Field<Setting> => ({
    path,
    shape: shaped(shape),
    effect: "patch",
    consequence,
    outcome: (_before, after) => (after === undefined ? KEPT : path === ATTRIBUTES_CLASS ? consequence : null),
  });
  return [
    row(
      "storage",
      quantity("1Mi"),
      "Claims grow in place, and no pod restarts. A smaller size needs allowVolumeMigration.",
    ),
    row(
      "storageClassName",
      text(dnsSubdomain),
      "Claims of another class move to new volumes, which needs allowVolumeMigration.",
    ),
    row(
      ATTRIBUTES_CLASS,
      text(dnsSubdomain),
      "Claims switch to the new attributes class in place, and no pod restarts.",
    ),
    { ...row("labels", stringMap(orRemoval(qualifiedName), labelValue), METADATA), freeForm: true },
    { ...row("annotations", stringMap(orRemoval(qualifiedNameInAnyCase)), METADATA), freeForm: true },
  ];
}

export const MOVE_FIELDS: readonly Field<"allowVolumeMigration" | "copyPod.image" | "copyPod.resources" | "cluster">[] =
  [
    {
      path: "allowVolumeMigration",
      shape: boolean,
      effect: "none",
      consequence: "With it, another class or a smaller size moves the data. Without it, such a change is refused.",
    },
    {
      path: "copyPod.image",
      shape: text(),
      effect: "none",
      consequence: `The image of the pod that copies. Without it, that is \`${COPY_IMAGE}\`.`,
    },
    {
      path: "copyPod.resources",
      shape: object({ requests: map(quantity()), limits: map(quantity()) }),
      effect: "none",
      consequence: "The requests and limits of the pod that copies.",
    },
    CLUSTER_FIELD,
  ];

export function requireSetting(values: Values, example: string): Fault[] {
  const isEmpty = SETTINGS.every((setting) => values[setting] === undefined);
  return isEmpty
    ? [{ path: "storage", message: `is required. Give ${example}, or another setting of the claims.` }]
    : [];
}
