// Whether the volumes may change, and what the user is told.

import type { Goal } from "../../core/goal";
import { controllerOf, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, info, isRefused, obstacle, type Plan, refusal, warning } from "../../core/plan";
import type { DryRun } from "../../core/step";
import { classNameOf, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { member } from "../../util/json";
import { childPath } from "../../util/path";
import { bytesOf, formatBytes } from "../../util/quantity";
import { count, listed, quoted, suggestion } from "../../util/wording";
import { capacityOf, effectiveSpec, isBound, requestOf, sizeOf, tooSmall } from "../claims";
import { ATTRIBUTES_CLASS } from "../fields";
import { checkAttributesClass } from "../provisioning";
import { CHECKING_QUOTAS, checkQuotas } from "../quota";
import { copyOf, explainFinalizers, RECREATING, recreationDryRuns, savedIn } from "../recreate";
import { checkExpansion, resizingDryRuns } from "../resize";
import type { Storage } from "../surroundings";
import { restoringRevision, shieldingClaims, withNewTemplates } from "./hand-over";
import { type Live, lacksAttributes, needsNewTemplates, templateIn, type Volumes, volumesOf } from "./live";

export interface VolumesPlan extends Plan {
  /** The StatefulSet that the operation set out to change. */
  uid?: string;
}

export function planVolumes(goal: Goal, live: Live, storage: Storage): VolumesPlan {
  const { label, intent } = goal;
  const saved = savedIn(live);
  const set = live.statefulSet ?? (live.wasOrphaned ? saved : undefined);
  const resumes = explainResumption(goal, live);
  if (intent === "delete") return { findings: resumes };
  if (!set || (set.metadata.deletionTimestamp && !saved)) return { findings: [explainAbsence(goal)] };
  const { uid } = set.metadata;
  // Skip all checks here, because a refusal would keep the StatefulSet from being restored.
  if (live.wasOrphaned) return { findings: resumes, uid };
  const volumes = volumesOf(goal, live);
  const recreates = needsNewTemplates(goal, live, set) && !set.metadata.deletionTimestamp;
  const refusals = [...checkSet(goal, set, recreates), ...volumes.flatMap((one) => checkTemplate(goal, set, one))];
  if (isRefused(refusals)) return { findings: refusals };

  const small = volumes.flatMap(({ asked, bound }) =>
    tooSmall(bound, asked).map((claim) => ({ spec: effectiveSpec(claim), asked })),
  );
  const grown = small.map(({ spec, asked }) => ({ ...spec, resources: asked.resources }));
  const controller = controllerOf(set);
  return {
    uid,
    findings: [
      ...resumes,
      ...volumes.flatMap((one) => [
        ...explainClaims(goal, one),
        ...checkExpansion(goal, one.bound, one.asked, storage),
        ...checkAttributes(goal, set, one, storage),
      ]),
      ...checkQuotas(
        goal,
        small.map(({ spec }) => spec),
        grown,
        storage.quotas,
      ),
      ...(controller
        ? [
            warning(
              `${label}: the ${controller.kind} ${controller.name} controls the StatefulSet, so only its claims change. Give that the same sizes, or new replicas get small claims.`,
            ),
          ]
        : []),
      ...(recreates
        ? [
            info(
              `${label} makes the StatefulSet anew around its pods, for its claim templates. No pod restarts for that.`,
            ),
          ]
        : []),
    ],
    dryRuns: [
      ...volumes.flatMap(({ bound, asked, switching }) => resizingDryRuns(bound, asked, switching, storage)),
      ...(recreates ? takeOverDryRuns(goal, live, set) : []),
    ],
    dryRunsFirst: true,
    needs: [...(recreates ? [RECREATING] : []), ...(small.length > 0 ? [CHECKING_QUOTAS] : [])],
  };
}

/** A new resource may come before its StatefulSet, as it does when a Helm release depends on it. */
function explainAbsence({ label, intent, owner }: Goal): Finding {
  if (intent === "create") {
    return warning(
      `${label}: there is no such StatefulSet yet, so nothing grows. Give its owner the same sizes. A refresh shows drift until it exists.`,
    );
  }
  return obstacle(
    `${label}: there is no such StatefulSet. Correct the name and the namespace, or remove this resource. If this program creates the StatefulSet afterwards, run \`pulumi up --replace\` with the URN ${owner.resource}.`,
  );
}

function explainResumption({ label }: Goal, live: Live): Finding[] {
  const saved = savedIn(live);
  const { statefulSet: set, wasOrphaned } = live;
  if (!saved || (!set && !wasOrphaned)) return [];
  const outcome = set
    ? "That is finished or called off."
    : "It is put back, even if its release has been uninstalled since.";
  return [warning(`${label}: an earlier update stopped while it made the StatefulSet anew. ${outcome}`)];
}

function checkSet(goal: Goal, set: StatefulSet, recreates: boolean): Finding[] {
  if (tokenOn(set))
    return [refusal(`${goal.label}: that StatefulSet belongs to an EtcdLockserver. Raise the size there.`)];
  const heldUp = recreates ? explainFinalizers(goal, set) : undefined;
  return heldUp ? [refusal(heldUp)] : [];
}

/** A template gets only a class that is known to exist, or that the driver has applied to one of its claims. */
function checkAttributes(
  goal: Goal,
  set: StatefulSet,
  { template, asked, bound }: Volumes,
  storage: Storage,
): Finding[] {
  const own = templateIn(set, template);
  const [model = own] = bound;
  if (storage.attributesClasses || bound.length > 0)
    return checkAttributesClass(goal, { ...asked, storageClassName: model && classNameOf(model) }, storage);
  if (!own || controllerOf(set) || !lacksAttributes(own.spec, asked)) return [];
  return [
    obstacle(
      `${goal.label} cannot tell whether the VolumeAttributesClass ${quoted(asked[ATTRIBUTES_CLASS] ?? "")} exists, and has no bound claim to try it on. Scale the StatefulSet up first.`,
    ),
  ];
}

function descending(a: bigint, b: bigint): number {
  return Number(b - a);
}

function checkTemplate({ values, applied }: Goal, set: StatefulSet, { template, asked, bound }: Volumes): Finding[] {
  const path = childPath(member(values.storage, template) === undefined ? ATTRIBUTES_CLASS : "storage", template);
  const spec = templateIn(set, template)?.spec;
  if (!spec) {
    const names = namesOf(set.spec.volumeClaimTemplates ?? []);
    const hint =
      suggestion(template, names) || (names.length > 0 ? ` It has ${listed(names.map(quoted))}.` : " It has none.");
    return [refusal(`${path}: the StatefulSet ${quoted(set.metadata.name)} has no such claim template.${hint}`)];
  }
  const [size, before] = [requestOf(asked), bytesOf(member(applied?.values.storage, template))];
  // Only a changed size is checked. It is no error if others have grown the volumes further, or if a growth is undone.
  if (size === 0n || size === before) return [];
  // The size can be lowered only while no volume has grown beyond the new value.
  const [largest = 0n] = size < before ? bound.map(capacityOf).sort(descending) : [];
  // The applied size is always accepted, however large the volumes are.
  const [, reached = 0n] = [largest, before].sort(descending);
  const [least = 0n] = [requestOf(spec), reached].sort(descending);
  return size < least ? [refusal(`${path}: volumes cannot shrink. Declare ${formatBytes(least)} or more.`)] : [];
}

function explainClaims({ label }: Goal, { asked, claims }: Volumes): Finding[] {
  const small = tooSmall(claims, asked);
  const bound = namesOf(small.filter(isBound));
  const unbound = namesOf(
    claims.filter((claim) => !isBound(claim) && (small.includes(claim) || lacksAttributes(claim.spec, asked))),
  );
  return [
    ...(bound.length > 0
      ? [info(`${label} grows ${count(bound.length, "claim")} to ${sizeOf(asked)}: ${listed(bound)}.`)]
      : []),
    ...(unbound.length > 0
      ? [
          warning(
            `${label}: Kubernetes only changes bound claims, and ${listed(unbound)} is not bound. Once it is, \`pulumi up --refresh\` changes it.`,
          ),
        ]
      : []),
  ];
}

function takeOverDryRuns(goal: Goal, live: Live, set: StatefulSet): DryRun[] {
  const copy = copyOf(set, savedIn(live));
  const object = withNewTemplates(goal, live, copy);
  const otherwise = `${goal.label}: admission control would change the pod template of a new StatefulSet, which restarts the pods. Have its owner apply that change first.`;
  // A dry run returns the admitted object only if its name is free, so this one uses another name.
  const trial = { ...object, metadata: { ...object.metadata, name: `${set.metadata.name.slice(0, 46)}-trial` } };
  return [
    { verb: "patch", type: STATEFUL_SETS, live: set, patch: {} },
    ...shieldingClaims(live, set).slice(0, 1),
    ...restoringRevision(live, copy, set),
    ...recreationDryRuns(goal, live, set, object),
    {
      verb: "create",
      type: STATEFUL_SETS,
      object: trial,
      failsOn: "nothing",
      keeps: { path: "spec.template", otherwise },
    },
  ];
}
