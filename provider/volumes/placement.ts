// Which nodes a pod or a volume can be on, by the rules that do not depend on other pods.

import { holds, type Requirement } from "../core/selector";
import type { Pod, SpecObject, StorageClassObject, Volume } from "../kube/objects";
import type { JsonObject } from "../util/json";
import { getAt } from "../util/path";
import { zoneOf } from "./provisioning";

type Term = { matchExpressions?: Requirement[]; matchFields?: Requirement[] };
type Taint = { key: string; value?: string; effect: string };
type Toleration = Partial<Taint> & { operator?: string };

const CORDON: Taint = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };

export function podFits({ spec }: Pick<Pod, "spec">, node: SpecObject): boolean {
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

/** Whether the class may make a volume for the node. */
export function classFits({ allowedTopologies }: StorageClassObject, node: SpecObject): boolean {
  const nodeSelectorTerms = allowedTopologies?.map(({ matchLabelExpressions = [] }) => ({
    matchExpressions: matchLabelExpressions.map((requirement) => ({ ...requirement, operator: "In" })),
  }));
  return selects({ nodeSelectorTerms }, node);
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

function tolerates({ key, value, effect, operator }: Toleration, taint: Taint): boolean {
  if ((effect && effect !== taint.effect) || (key && key !== taint.key)) return false;
  return operator === "Exists" || (value ?? "") === (taint.value ?? "");
}
