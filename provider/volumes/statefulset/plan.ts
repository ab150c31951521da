// Whether the volumes may change, and what the user is told.

import type { Goal } from "../../core/goal";
import { controllerOf, namesOf } from "../../core/objects";
import { tokenOn } from "../../core/ownership";
import { type Finding, info, isRefused, obstacle, type Plan, refusal, warning } from "../../core/plan";
import type { DryRun } from "../../core/step";
import { STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { keysOf } from "../../util/json";
import { listed, quoted, suggestion } from "../../util/wording";
import { ATTRIBUTES_CLASS } from "../fields";
import { hasOtherClass, lacksAttributes, pathOf, settingIn, templateFor, type Volumes } from "../foreign/declared";
import { SETTINGS } from "../foreign/fields";
import { type ClaimsPlan, planClaims } from "../foreign/plan";
import type { MoveSurroundings } from "../move/plan";
import { checkAttributesClass, checkProvisioning } from "../provisioning";
import { copyOf, explainFinalizers, RECREATING, recreationDryRuns, savedIn } from "../recreate";
import type { Storage } from "../surroundings";
import { restoringRevision, shieldingClaims, withNewTemplates } from "./hand-over";
import { type Live, needsNewTemplates, orderFor, templateIn, volumesOf } from "./live";

/** The report looks for these words. */
export const RECREATES = "re-creates the StatefulSet to change its claim templates";

export interface VolumesPlan extends ClaimsPlan {
  /** The StatefulSet that the operation set out to change. */
  uid?: string;
}

export function planVolumes(goal: Goal, live: Live, storage: MoveSurroundings): VolumesPlan {
  const saved = savedIn(live);
  const set = live.statefulSet ?? (live.wasOrphaned ? saved : undefined);
  const planFor = (volumes: Volumes[], own: Plan): ClaimsPlan =>
    planClaims(goal, live, volumes, orderFor(volumes, set), storage, own);
  const resumes = explainResumption(goal, live);
  if (goal.intent === "delete") return planFor([], { findings: resumes });
  if (!set || (set.metadata.deletionTimestamp && !saved)) return planFor([], { findings: [explainAbsence(goal)] });
  const { uid } = set.metadata;
  // Skip all checks here, because a refusal would keep the StatefulSet from being restored.
  if (live.wasOrphaned) return { ...planFor([], { findings: resumes }), uid };
  const volumes = volumesOf(goal, live);
  const own = planTemplates(goal, live, set, volumes, storage);
  return { ...planFor(volumes, { ...own, findings: [...resumes, ...own.findings] }), uid };
}

function planTemplates(goal: Goal, live: Live, set: StatefulSet, volumes: Volumes[], storage: Storage): Plan {
  const { label } = goal;
  const recreates = needsNewTemplates(volumes) && !set.metadata.deletionTimestamp;
  const refusals = [...checkSet(goal, set, recreates), ...volumes.flatMap((one) => checkTemplate(goal, set, one))];
  if (isRefused(refusals)) return { findings: refusals };
  const controller = controllerOf(set);
  const findings = [
    ...volumes.flatMap((one) => checkClasses(goal, one, storage)),
    controller &&
      warning(
        `${label}: the ${controller.kind} ${controller.name} controls the StatefulSet, so only its claims change. Give that the same settings, or new replicas get claims without them.`,
      ),
    recreates ? info(`${label} ${RECREATES}. No pod restarts for that.`) : undefined,
  ].filter((finding) => finding !== undefined);
  return recreates ? { findings, dryRuns: takeOverDryRuns(goal, live, set), needs: [RECREATING] } : { findings };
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
  return [warning(`${label}: an earlier update stopped while it re-created the StatefulSet. ${outcome}`)];
}

function checkSet(goal: Goal, set: StatefulSet, recreates: boolean): Finding[] {
  if (tokenOn(set))
    return [refusal(`${goal.label}: that StatefulSet belongs to an EtcdLockserver. Raise the size there.`)];
  const heldUp = recreates ? explainFinalizers(goal, set) : undefined;
  return heldUp ? [refusal(heldUp)] : [];
}

/** A template gets only a class that is known to exist, or that the driver has applied to one of its claims. */
function checkClasses(goal: Goal, volumes: Volumes, storage: Storage): Finding[] {
  const { template, asked, bound, moving } = volumes;
  if (!template || bound.length + moving.length > 0) return [];
  const { spec } = templateFor(volumes, template);
  const findings = hasOtherClass(template, asked)
    ? checkProvisioning(goal, asked, 1, { ...storage, nodes: undefined })
    : [];
  if (!lacksAttributes(template.spec, asked)) return findings;
  if (storage.attributesClasses) return [...findings, ...checkAttributesClass(goal, spec, storage)];
  return [
    ...findings,
    obstacle(
      `${goal.label} cannot tell whether the VolumeAttributesClass ${quoted(asked[ATTRIBUTES_CLASS] ?? "")} exists, and has no bound claim to try it on. Scale the StatefulSet up first.`,
    ),
  ];
}

function checkTemplate({ values }: Goal, set: StatefulSet, volumes: Volumes): Finding[] {
  const { key = "", metadata } = volumes;
  if (!templateIn(set, key)) {
    const setting = SETTINGS.find((one) => settingIn(values, one, volumes) !== undefined) ?? "storage";
    const names = namesOf(set.spec.volumeClaimTemplates ?? []);
    const hint =
      suggestion(key, names) || (names.length > 0 ? ` It has ${listed(names.map(quoted))}.` : " It has none.");
    return [
      refusal(
        `${pathOf(setting, volumes)}: the StatefulSet ${quoted(set.metadata.name)} has no such claim template.${hint}`,
      ),
    ];
  }
  const selector = set.spec.selector.matchLabels ?? {};
  const clashing = keysOf(metadata.labels).filter(
    (label) => Object.hasOwn(selector, label) && metadata.labels[label] !== selector[label],
  );
  return clashing.map((label) =>
    refusal(
      `${pathOf("labels", volumes)}: Kubernetes gives every claim the label ${quoted(label)} of the StatefulSet's selector. Remove it here.`,
    ),
  );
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
