// Which nodes a pod or a volume can be on, by the rules that do not depend on other pods.

import type { Pod, SpecObject, Volume } from "../../kube/objects";
import type { JsonObject } from "../../util/json";
import { getAt } from "../../util/path";
import { zoneOf } from "../../volumes/provisioning";

type Requirement = { key: string; operator: string; values?: string[] };
type Term = { matchExpressions?: Requirement[]; matchFields?: Requirement[] };
type Taint = { key: string; value?: string; effect: string };
type Toleration = Partial<Taint> & { operator?: string };

const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export function podFits({ spec }: Pod, node: SpecObject): boolean {
  if (spec.nodeName) return spec.nodeName === node.metadata.name;
  const taints = [...((node.spec?.taints ?? []) as Taint[]), ...(node.spec?.unschedulable ? [CORDON] : [])];
  const required = getAt(spec.affinity, "nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution");
  return (
    Object.entries(spec.nodeSelector ?? {}).every(([key, value]) => node.metadata.labels?.[key] === value) &&
    selects(required as JsonObject | undefined, node) &&
    taints.every((taint) => taint.effect === "PreferNoSchedule" || spec.tolerations?.some((t) => tolerates(t, taint)))
  );
}

export function volumeFits(volume: Volume, node: SpecObject): boolean {
  const labelled = labelledZones(volume);
  const zone = zoneOf(node);
  return (
    selects(volume.spec.nodeAffinity?.required as JsonObject | undefined, node) &&
    (labelled.length === 0 || zone === undefined || labelled.includes(zone))
  );
}

/** The zones that a volume is tied to, or else the values of whatever ties it, such as a host name. */
export function placesOf(volume: Volume): string[] {
  const terms = (getAt(volume.spec.nodeAffinity, "required.nodeSelectorTerms") ?? []) as Term[];
  const ties = terms.flatMap((term) => term.matchExpressions ?? []).filter(({ operator }) => operator === "In");
  const zonal = ties.filter(({ key }) => /zone$/i.test(key));
  const values = (zonal.length > 0 ? zonal : ties).flatMap(({ values = [] }) => values);
  return [...new Set([...values, ...labelledZones(volume)])].sort();
}

/** Older volumes carry their zones in a label, joined by two underscores. */
function labelledZones(volume: Volume): string[] {
  return zoneOf(volume)?.split("__") ?? [];
}

function selects(selector: JsonObject | undefined, node: SpecObject): boolean {
  const terms = selector?.nodeSelectorTerms as Term[] | undefined;
  const matches = ({ matchExpressions = [], matchFields = [] }: Term): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matchExpressions.every((requirement) => holds(requirement, node.metadata.labels?.[requirement.key])) &&
    matchFields.every((requirement) => holds(requirement, node.metadata.name));
  return terms?.some(matches) ?? true;
}

function holds({ operator, values = [] }: Requirement, value: string | undefined): boolean {
  if (value === undefined) return operator === "NotIn" || operator === "DoesNotExist";
  if (operator === "In" || operator === "NotIn") return values.includes(value) === (operator === "In");
  if (operator === "Gt") return Number(value) > Number(values[0]);
  return operator === "Lt" ? Number(value) < Number(values[0]) : operator === "Exists";
}

function tolerates({ key, value, effect, operator }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || (value ?? "") === (taint.value ?? "");
}
