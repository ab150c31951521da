// What a preview and a report say about `applyToExistingVolumes`.

import type { Goal } from "../../core/goal";
import type { Edit, Impact } from "../../core/impact";
import { type Finding, info, refusal, warning } from "../../core/plan";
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

export function volumesImpact(edit: Edit): Impact {
  const { applied, wanted, changes } = edit;
  if (maySetDelete(edit)) {
    const note =
      "With applyToExistingVolumes, any volumes that it has provisioned go from Retain to Delete. From then on, deleting a claim deletes its data. Released volumes stay as they are.";
    return { dataLoss: "consent", notes: [note] };
  }
  const paths = ["applyToExistingVolumes", "reclaimPolicy", "mountOptions"];
  const isNews = !applied || changes.some(({ field }) => paths.includes(field.path));
  const note =
    "With applyToExistingVolumes, the volumes that it has provisioned get its reclaim policy and mount options.";
  return { notes: reachesVolumes(wanted) && isNews ? [note] : [] };
}
