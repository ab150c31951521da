import type { Field, FieldTable, PathOf, Values } from "../../core/field";
import { dnsLabel, dnsSubdomain, labelValue, qualifiedName } from "../../core/names";
import type { LabelSelector } from "../../core/selector";
import { list, object, oneOf, set, stringMap, text } from "../../core/shape";
import { hasUnknown, UNKNOWN } from "../../util/json";
import { getAt } from "../../util/path";
import { MOVE_FIELDS, requireSetting, settingFields } from "../foreign/fields";
import type { ClaimVolumesArgs } from "./resource";

export type ClaimChoice = { names?: string[]; selector?: LabelSelector };

const requirement = object(
  {
    key: text(qualifiedName),
    operator: oneOf("In", "NotIn", "Exists", "DoesNotExist"),
    values: list(text(labelValue, { keepEmpty: true })),
  },
  ["key", "operator"],
);

const OTHER_CLAIMS = "Claims that are no longer chosen stay as they are.";

/** The names, or the selector as `kubectl` would take it. */
function nameOf(values: Values): string {
  if (hasUnknown(values.claims)) return UNKNOWN;
  const { names = [], selector: { matchLabels = {}, matchExpressions = [] } = {} } = (values.claims ??
    {}) as ClaimChoice;
  const terms = matchExpressions.map(({ key, operator, values: among }) =>
    among ? `${key} ${operator.toLowerCase()} (${among.join()})` : `${operator === "Exists" ? "" : "!"}${key}`,
  );
  return [...names, ...Object.entries(matchLabels).map((label) => label.join("=")), ...terms].join();
}

export const CLAIM_VOLUMES: FieldTable = {
  type: "ClaimVolumes",
  namedBy: "claims",
  nameOf,
  fields: [
    {
      path: "claims.namespace",
      shape: text(dnsLabel),
      default: "default",
      effect: "replace",
      consequence: OTHER_CLAIMS,
    },
    { path: "claims.names", shape: set(text(dnsSubdomain)), effect: "patch", consequence: OTHER_CLAIMS },
    {
      path: "claims.selector",
      shape: object({ matchLabels: stringMap(qualifiedName, labelValue), matchExpressions: list(requirement) }),
      effect: "patch",
      consequence: OTHER_CLAIMS,
    },
    ...settingFields((shape) => shape),
    ...MOVE_FIELDS,
  ] satisfies Field<PathOf<ClaimVolumesArgs>>[],
  crossCheck(values) {
    const given = ["claims.names", "claims.selector"].filter((path) => getAt(values, path) !== undefined);
    const isClear = given.length === 1 || (given.length === 2 && hasUnknown(values.claims));
    const message =
      'needs either names or a selector, such as { names: ["uploads"] } or { selector: { matchLabels: { app: "web" } } }.';
    return [...(isClear ? [] : [{ path: "claims", message }]), ...requireSetting(values, 'a size, such as "50Gi"')];
  },
};
