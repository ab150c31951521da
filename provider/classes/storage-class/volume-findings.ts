// What a preview and a report say about `applyToExistingVolumes`.

import type { Goal } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { type Finding, info, refusal, warning } from "../../core/plan";
import { hasUnknown } from "../../util/json";
import { count, someOf } from "../../util/wording";
import { maySetDelete, reachesVolumes, type VolumeChange, withMountOptions, withPolicy } from "./volume-changes";

export function explainVolumes({ label, intent }: Goal, changes: readonly VolumeChange[]): Finding[] {
  const say = (tell: typeof info, some: readonly VolumeChange[], text: (volumes: string) => string): Finding[] => {
    const names = some.map(({ volume }) => volume.metadata.name);
    return names.length > 0
      ? [tell(`${label} ${text(`${count(names.length, "existing volume")} (${someOf(names)})`)}`)]
      : [];
  };
  const kept = (why: VolumeChange["keeps"]): VolumeChange[] => changes.filter(({ keeps }) => keeps === why);
  return [
    ...say(
      warning,
      withPolicy(changes, "Delete"),
      (volumes) => `changes ${volumes} from Retain to Delete. From then on, deleting a claim deletes its data.`,
    ),
    ...say(warning, withPolicy(changes, "Retain"), (volumes) => `changes ${volumes} from Delete to Retain.`),
    ...say(
      warning,
      withMountOptions(changes),
      (volumes) => `gives its mount options to ${volumes}. They take effect when a volume is next mounted.`,
    ),
    ...say(
      info,
      kept("unclaimed"),
      (volumes) => `leaves Retain on ${volumes} without a lasting claim, because Delete would destroy the data.`,
    ),
    ...say(
      info,
      kept("etcd"),
      (volumes) => `leaves Retain on ${volumes} of an etcd, which relies on it to keep its data.`,
    ),
    // Only an update is refused, because the advice is to refresh and a create has no state to refresh.
    ...say(
      intent === "update" ? refusal : warning,
      kept("unreported"),
      (volumes) =>
        `cannot change ${volumes} from Retain to Delete, because this update's report counts no data loss. Run \`pulumi up --refresh\` to plan that, or remove applyToExistingVolumes.`,
    ),
  ];
}

const ALL_SETTINGS = "Existing volumes get its reclaim policy and mount options.";
export const ONLY_NEW_VOLUMES = "Only new volumes get the new mount options.";

export function volumesImpact(edit: Edit): Impact {
  const { applied, wanted } = edit;
  const consequences = consequencesOf(edit);
  if (maySetDelete(edit)) {
    const note =
      "Any existing volumes go from Retain to Delete. From then on, deleting a claim deletes its data. Released volumes stay as they are.";
    return { dataLoss: "consent", notes: [note], consequences };
  }
  return { notes: reachesVolumes(wanted) && !applied ? [ALL_SETTINGS] : [], consequences };
}

function consequencesOf(edit: Edit): Impact["consequences"] {
  const { applied, wanted, changes } = edit;
  if (hasUnknown(wanted?.applyToExistingVolumes)) return {};
  const changed = (path: string): boolean => changes.some(({ field }) => field.path === path);
  // The flag reaches only the volumes that have the class's name and provisioner.
  if (!reachesVolumes(wanted) || changed("metadata.name") || changed("provisioner")) {
    return {
      reclaimPolicy: "Existing volumes keep their old reclaim policy.",
      mountOptions: ONLY_NEW_VOLUMES,
      applyToExistingVolumes: reachesVolumes(wanted) ? null : "Existing volumes stay as they are.",
      // What the volumes still lacked is no longer given to them.
      incomplete: reachesVolumes(applied?.values) ? null : undefined,
    };
  }
  const setsDelete = maySetDelete(edit);
  return {
    reclaimPolicy: setsDelete ? null : "Existing volumes get the new reclaim policy.",
    mountOptions: "Existing volumes get the new options when they are next mounted.",
    applyToExistingVolumes: setsDelete || changed("reclaimPolicy") ? null : ALL_SETTINGS,
  };
}
