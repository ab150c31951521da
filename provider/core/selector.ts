// Kubernetes' selectors of labels.

import type { StringMap } from "../util/json";

export type Requirement = { key: string; operator: string; values?: string[] };
export type LabelSelector = { matchLabels?: StringMap; matchExpressions?: Requirement[] };

export function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  if (operator === "In" || operator === "NotIn") return values.includes(value) === (operator === "In");
  if (operator === "Gt") return Number(value) > Number(values[0]);
  return operator === "Lt" ? Number(value) < Number(values[0]) : operator === "Exists";
}

export function selectsLabels({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels?: StringMap): boolean {
  const given = new Map(Object.entries(labels ?? {}));
  return (
    Object.entries(matchLabels).every(([key, value]) => given.get(key) === value) &&
    matchExpressions.every((requirement) => holds(requirement, given.get(requirement.key)))
  );
}
