// A StatefulSet's claim templates that no longer describe its claims.

import { PROVISIONED_BY } from "../../classes/storage-class/volume-changes";
import { controllerOf } from "../../core/objects";
import { type Claim, classNameOf, type Volume } from "../../kube/objects";
import { quoted, someOf } from "../../util/wording";
import { askingForMore, isBound, requestOf, sizeOf } from "../../volumes/claims";
import { hasOtherClass } from "../../volumes/foreign/declared";
import type { ClusterState } from "./cluster-state";
import { about, type Diagnosis, type Finding } from "./finding";
import type { Workload } from "./workloads";

export function templateFindings(workloads: readonly Workload[], state: ClusterState): Finding[] {
  return workloads.flatMap((workload) => {
    const { kind, metadata, template } = workload;
    const diagnoses = template
      ? [missingClass(workload, template, state), otherClass(workload, template), smallerSize(workload, template)]
      : [];
    return diagnoses.flatMap((diagnosis) => (diagnosis ? about(kind, metadata, diagnosis) : []));
  });
}

/** A claim that is Pending already has a finding of its own, and static volumes need no class object. */
function missingClass(workload: Workload, template: Claim, { classes, volumes }: ClusterState): Diagnosis | undefined {
  const name = classNameOf(template);
  if (!name || !classes || classes.has(name) || !workload.claims.every(isBound)) return undefined;
  const isStatic = ({ metadata, spec }: Volume): boolean =>
    spec.storageClassName === name && !metadata.annotations?.[PROVISIONED_BY];
  if ([...(volumes?.values() ?? [])].some(isStatic)) return undefined;
  return {
    severity: "warning",
    code: "template-class-missing",
    problem: `Its claim template ${quoted(template.metadata.name)} names the class ${quoted(name)}, which does not exist, so a new replica stays Pending.`,
    fix: `Create that class, or ${howToChange(workload, template, "storageClassName", "CLASS")}`,
  };
}

/** A template that names no class agrees with any, since the default may have changed. */
function otherClass(workload: Workload, template: Claim): Diagnosis | undefined {
  const storageClassName = classNameOf(template);
  const others = workload.claims.filter((claim) => isBound(claim) && hasOtherClass(claim, { storageClassName }));
  const [first] = others;
  if (!first) return undefined;
  const classes = others.map((claim) => `${quoted(claim.metadata.name)} has ${describeClass(claim)}`);
  const own = classNameOf(first);
  const ways = [
    storageClassName &&
      `To move the claims, declare a StatefulSetVolumes with ${setting("storageClassName", template, storageClassName)} and allowVolumeMigration: true.`,
    own && `To keep their class, ${howToChange(workload, template, "storageClassName", own)}`,
  ];
  return {
    severity: "warning",
    code: "template-class-differs",
    problem: `Its claim template ${quoted(template.metadata.name)} names ${describeClass(template)}, which a new replica gets, but the claim ${someOf(classes)}.`,
    fix: ways.filter(Boolean).join(" "),
  };
}

function smallerSize(workload: Workload, template: Claim): Diagnosis | undefined {
  const larger = askingForMore(workload.claims, template.spec);
  const [largest] = larger.toSorted((a, b) => Number(requestOf(b.spec) - requestOf(a.spec)));
  if (!largest) return undefined;
  const sizes = larger.map(({ metadata, spec }) => `${quoted(metadata.name)} asks for ${sizeOf(spec)}`);
  return {
    severity: "warning",
    code: "template-too-small",
    problem: `Its claim template ${quoted(template.metadata.name)} asks for ${workload.asked}, which a new replica gets, but the claim ${someOf(sizes)}.`,
    fix: `To raise the template, ${howToChange(workload, template, "storage", sizeOf(largest.spec) ?? "")}`,
  };
}

function describeClass(claim: Claim): string {
  const name = classNameOf(claim);
  return name ? `the class ${quoted(name)}` : "no class";
}

function setting(field: string, { metadata }: Claim, value: string): string {
  return `${field}: { ${quoted(metadata.name)}: ${quoted(value)} }`;
}

/** A StatefulSetVolumes leaves the templates alone where an operator would put them back. */
function howToChange({ metadata }: Workload, template: Claim, field: string, value: string): string {
  const controller = controllerOf({ metadata });
  return controller
    ? `set ${quoted(value)} in the ${controller.kind} ${quoted(controller.name)}, which controls the StatefulSet.`
    : `declare a StatefulSetVolumes with ${setting(field, template, value)} (docs/reference/statefulset-volumes.md), and give the chart or manifest the same.`;
}
