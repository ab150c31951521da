// What an EtcdCluster refuses and warns of, beyond what all etcd resources do.

import type { Goal } from "../../../core/goal";
import { namesOf } from "../../../core/objects";
import { type Finding, obstacle, refusal, warning } from "../../../core/plan";
import { claimAt } from "../../../kube/pods";
import { UNKNOWN } from "../../../util/json";
import { count, listed, quoted } from "../../../util/wording";
import { isBound } from "../../../volumes/claims";
import { OPERATORS_VOLUME, sharedClaimOf } from "./fields";
import { isOperators, type LiveCluster, ownStatefulSet } from "./statefulset";

export function conflicts({ values }: Goal, all: LiveCluster): string[] {
  const spec = ownStatefulSet(all)?.spec;
  if (!spec) return [];
  const storage = (ownClaims: boolean, shared: string | undefined): string =>
    shared ? `the shared claim ${quoted(shared)}` : ownClaims ? "a claim for each member" : "no volume";
  const mounted = claimAt(spec.template.spec, OPERATORS_VOLUME);
  const live = storage(Boolean(spec.volumeClaimTemplates?.length), mounted);
  const wanted = storage(values.storageSpec !== undefined, sharedClaimOf(values));
  return live === wanted ? [] : [`storageSpec asks for ${wanted}, but it runs with ${live}`];
}

export function review(goal: Goal, live: LiveCluster): Finding[] {
  const { label, values, target } = goal;
  const findings = refuseOldData(goal, live);
  const warn = (text: string): void => void findings.push(warning(text));
  if (live.statefulSet && !isOperators(live.statefulSet)) {
    findings.push(
      obstacle(
        `${label} needs the name of the StatefulSet ${quoted(target.name)}, which is somebody else's. Choose another name.`,
      ),
    );
  }
  const shared = sharedClaimOf(values);
  if (shared && !live.sharedClaim) {
    findings.push(obstacle(`${label} needs the claim ${quoted(shared)}, which does not exist. Create it first.`));
  }
  if (shared)
    warn(`${label} uses the claim ${quoted(shared)} as it is. The operator ignores the size and class in storageSpec.`);
  const size = Number(values.size);
  if (size % 2 === 0)
    warn(
      `${label}: ${size} members tolerate ${count(size / 2 - 1, "failure")}, no more than ${size - 1} do. Use an odd size.`,
    );
  return [...findings, ...checkProtection(goal, live)];
}

/** A cluster that exists can change neither setting without losing its data, so it is only reminded of them. */
function checkProtection({ label, values }: Goal, { primary }: LiveCluster): Finding[] {
  const findings: Finding[] = [];
  if (values.storageSpec === undefined && !values.withoutVolumes) {
    const fact = `${label} has no storageSpec, so a member loses its data whenever it restarts.`;
    findings.push((primary ? warning : refusal)(`${fact} Add storageSpec, or accept that with withoutVolumes: true.`));
  }
  if (values.tls !== undefined && values.tls !== UNKNOWN) {
    const fact = `${label} has tls, for which the operator issues certificates, but its members still speak plain HTTP.`;
    findings.push(primary ? warning(fact) : refusal(`${fact} Remove tls, or use EtcdLockserver, which has TLS.`));
  }
  return findings;
}

/** The operator starts from one member and adds the others empty, so it can only use the first claim. */
function refuseOldData({ label }: Goal, live: LiveCluster): Finding[] {
  const members = ownStatefulSet(live)?.spec.replicas ?? 0;
  const joining = live.members.slice(Math.max(members, 1)).flatMap(({ claim }) => claim ?? []);
  const stale = namesOf([...joining, ...(members === 0 ? live.surplusClaims : [])].filter(isBound));
  if (stale.length === 0) return [];
  const [cannot, which] =
    members > 0
      ? ["add a member that has a removed member's data", "those claims"]
      : ["restart an etcd of several members from its claims", "all of its claims"];
  return [
    refusal(
      `${label} finds old data in ${listed(stale)}, and the operator cannot ${cannot}. Save what you need, then delete ${which}.`,
    ),
  ];
}
