// An EtcdLockserver is a list of components, in components/list.ts, and a list of phases, in phases.ts.

import type { ResourceDefinition } from "../../core/definition";
import type { Goal } from "../../core/goal";
import type { ClusterReader } from "../../core/reader";
import { ADMISSION_POLICIES, CONFIG_MAPS, CRON_JOBS, STATEFUL_SETS } from "../../kube/objects";
import { findCauses } from "../shared/causes";
import { commonParts } from "../shared/definition";
import { observeMembers, observeVolumes, withDisksAndHealth } from "../shared/observe";
import { COMPONENTS } from "./components/list";
import { LOCKSERVER } from "./fields";
import { lockserverImpact } from "./impact";
import { wantedSize } from "./members/change";
import { readRoster } from "./members/roster";
import type { LockserverPlan, Surroundings } from "./model/decisions";
import type { Lockserver } from "./model/live";
import { membersOf, rosterName } from "./model/names";
import { cleanUp, nextStep } from "./phases";
import { planLockserver } from "./plan";
import { recordedSize } from "./pods/records";
import { POD_READER } from "./pods/wanted";
import { readLockserver } from "./read";

export const lockserver: ResourceDefinition<Lockserver, Surroundings, LockserverPlan> = {
  ...commonParts(LOCKSERVER, POD_READER),
  impact: lockserverImpact,
  observe,
  async observeSurroundings(cluster, goal, live) {
    const { api, shared } = cluster;
    const backsUp = goal.values.backup !== undefined;
    const storage = await observeVolumes(cluster, goal, live, backsUp);
    if (goal.intent === "delete") return { storage };
    const lacksCronJob = (backsUp && !live.cronJob) || (goal.values.defrag !== undefined && !live.defrag);
    return {
      storage,
      servesCronJobs: lacksCronJob ? await api.serves(CRON_JOBS) : undefined,
      // Both came with Kubernetes 1.30, and a field of a pod does not show in the list of APIs.
      sleepsBeforeStop: await shared("sleep action", () => api.serves(ADMISSION_POLICIES)),
    };
  },
  plan: planLockserver,
  next: nextStep,
  read: readLockserver,
  explainWait: (cluster, goal, live) => findCauses(cluster, goal, live, live.helpers.pods),
  cleanUp,
};

async function observe(cluster: ClusterReader, goal: Goal): Promise<Lockserver> {
  const { target, values } = goal;
  const primary = await cluster.api.get(STATEFUL_SETS, target);
  const configMap = await cluster.api.get(CONFIG_MAPS, { ...target, name: rosterName(target.name) });
  const roster = readRoster(configMap);
  const members = await observeMembers(LOCKSERVER, cluster, goal, [primary], (claims) =>
    membersOf(values, roster?.size ?? recordedSize(primary, claims) ?? wantedSize(goal)),
  );
  const helpers = { labels: {}, jobs: [], pods: [], claims: [] };
  const live: Lockserver = { ...members, configMap, roster, secrets: [], backupClaims: [], copies: [], helpers };
  const parts = await Promise.all(COMPONENTS.map((component) => component.observe?.(cluster, goal, live)));
  return withDisksAndHealth(cluster, goal, Object.assign(live, ...parts));
}
