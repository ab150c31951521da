// The CronJob that defragments the members.

import type { Goal } from "../../../core/goal";
import type { Write } from "../../../core/step";
import type { CronJob, PodTemplate, StatefulSet } from "../../../kube/objects";
import { type Json, toJson } from "../../../util/json";
import { requestOf } from "../../../volumes/claims";
import { helperPod } from "../../../volumes/helper-pod";
import { roomForLog } from "../../shared/settings";
import type { Lockserver } from "../model/live";
import { defragLabels, defragName, hostOf, selectorOf } from "../model/names";
import { writingSchedule } from "../pods/cron-job";
import { etcdctlAccess } from "../pods/etcdctl";
import { containerLike } from "../snapshots/pods";
import type { Defrag } from "./fields";
import { DEFRAG_SCRIPT, MEMBER_SECONDS } from "./script";

/** etcd's image has no shell and no libraries. This busybox is linked statically, and the one without a suffix is not. */
const SHELL_IMAGE = "busybox:1.37-musl";
const SHELL_MOUNT = { name: "shell", mountPath: "/kube-storage" };
const SHELL = `${SHELL_MOUNT.mountPath}/sh`;
/** Without a limit, a run that was missed would start at any hour, such as right after an edit of the schedule. */
const LATEST_START_SECONDS = 600;

function defragmentingPod(goal: Goal, live: Lockserver, asked: Defrag, { spec }: StatefulSet): PodTemplate {
  const { name } = goal.target;
  const member = spec.template;
  const access = etcdctlAccess(goal, live, member);
  const hosts = live.members.map((one) => hostOf(goal.values, one.name));
  const volume = requestOf(spec.volumeClaimTemplates?.[0]?.spec ?? {});
  const shell = containerLike(member, {
    name: "shell",
    image: asked.shellImage ?? SHELL_IMAGE,
    command: ["cp", "/bin/busybox", SHELL],
    volumeMounts: [SHELL_MOUNT],
  });
  const defrag = containerLike(member, {
    name: "defrag",
    command: [SHELL, "-c", DEFRAG_SCRIPT, "defrag"],
    args: [String(volume - roomForLog(volume)), "/usr/local/bin/etcdctl", ...access.flagsFor(...hosts)],
    env: access.env,
    volumeMounts: [{ ...SHELL_MOUNT, readOnly: true }, ...access.mounts],
  });
  const volumes = [{ name: SHELL_MOUNT.name, emptyDir: {} }, ...access.volumes];
  return helperPod(member, selectorOf(name), {
    metadata: { labels: defragLabels(name), annotations: access.annotations },
    spec: { initContainers: [shell], containers: [defrag], volumes },
  });
}

/** The parts of the spec that decide whether and how the members are defragmented. */
function essentialsOf({ schedule, suspend, concurrencyPolicy, jobTemplate }: CronJob["spec"]): Json {
  const { command, args } = jobTemplate.spec?.template.spec?.containers.find(({ name }) => name === "defrag") ?? {};
  return toJson({ schedule, suspend, concurrencyPolicy, command, args });
}

/** It follows the members as they are now, and takes its image, its certificates and the volumes' size from `set`. */
export function writingDefragCronJob(goal: Goal, live: Lockserver, asked: Defrag, set: StatefulSet): Write[] {
  const { name } = goal.target;
  const labels = defragLabels(name);
  const spec: CronJob["spec"] = {
    schedule: asked.schedule,
    suspend: false,
    concurrencyPolicy: "Forbid",
    startingDeadlineSeconds: LATEST_START_SECONDS,
    successfulJobsHistoryLimit: 1,
    failedJobsHistoryLimit: 1,
    jobTemplate: {
      metadata: { labels },
      spec: {
        // What has stopped a run may have been its own doing, so it is not repeated at once.
        backoffLimit: 0,
        activeDeadlineSeconds: (live.members.length + 1) * MEMBER_SECONDS,
        template: defragmentingPod(goal, live, asked, set),
      },
    },
  };
  const wanted = { metadata: { name: defragName(name), labels }, spec };
  return writingSchedule(goal, live.defrag?.cronJob, wanted, essentialsOf);
}
