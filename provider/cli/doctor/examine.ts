import { redact } from "../../util/redact";
import { sizeOf } from "../../volumes/claims";
import { alarmFindings, quorumFindings, refusalFindings } from "./alarms";
import { defaultClassFindings } from "./classes";
import type { ClusterState } from "./cluster-state";
import { crashFindings } from "./crashes";
import { missingClaimFindings, releasedFindings, terminatingFindings } from "./deleted";
import { type Finding, SEVERITIES } from "./finding";
import { keptFindings } from "./kept";
import { memberFindings, stoppedFindings, toleranceFindings } from "./members";
import { isTouchedBy, moveFindings } from "./moves";
import { openMoves } from "./open-moves";
import { pendingFindings } from "./pending";
import { safeguardFindings } from "./safeguards";
import { secretsOfClass } from "./secrets";
import { resizeFindings, undersizedFindings } from "./sizes";
import { templateFindings } from "./templates";
import { defaultSizeFindings, vitessWorkloads } from "./vitess";
import { etcdClusterWorkloads, statefulSetWorkloads } from "./workloads";
import { zoneFindings } from "./zones";

export interface Lockserver {
  kind: string;
  namespace?: string;
  name: string;
  role: string;
  asked: string;
  claims: { name: string; requested?: string; capacity?: string }[];
}

/** `--json` prints exactly this. */
export interface Examination {
  findings: Finding[];
  lockservers: Lockserver[];
  claimsChecked: number;
  /** The resources that the credentials may not use. The checks that need them were skipped. */
  unreadable: string[];
}

export function examine(state: ClusterState): Examination {
  const vitess = vitessWorkloads(state);
  const workloads = [...statefulSetWorkloads(state), ...vitess, ...etcdClusterWorkloads(state)];
  const moves = openMoves(state, [...state.movePods, ...state.pendingPods, ...state.holdingPods]);
  const particular = [
    ...stoppedFindings(state),
    ...quorumFindings(state),
    ...crashFindings(state),
    ...alarmFindings(state),
    ...refusalFindings(state),
    ...toleranceFindings(state),
    ...safeguardFindings(state),
    ...pendingFindings(state),
    ...missingClaimFindings(state),
    ...terminatingFindings(state),
    ...releasedFindings(state),
    ...keptFindings(state),
    ...zoneFindings(state),
    ...undersizedFindings(workloads, state),
    ...templateFindings(workloads, state),
    ...resizeFindings(state),
    ...defaultSizeFindings(vitess),
    ...defaultClassFindings(state),
  ];
  // The usual advice for a Terminating claim, a stuck pod or a Released volume could lose data in the middle of a move.
  const isTouched = isTouchedBy(moves, state);
  const others = [...particular, ...memberFindings(state, particular)].filter((finding) => !isTouched(finding));
  const secrets = [...(state.classes?.values() ?? [])].flatMap(secretsOfClass);
  const findings = [...moveFindings(moves), ...others]
    .map((one) => ({ ...one, problem: redact(one.problem, secrets) }))
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const lockservers = workloads.flatMap(({ kind, metadata: { namespace, name }, role, asked, claims }) => {
    const sizes = claims.map((one) => ({
      name: one.metadata.name,
      requested: sizeOf(one.spec),
      capacity: one.status?.capacity?.storage,
    }));
    return role ? [{ kind, namespace, name, role, asked, claims: sizes }] : [];
  });
  return { findings, lockservers, claimsChecked: state.claims.size, unreadable: state.unreadable };
}

export function problemsIn({ findings }: Examination): Finding[] {
  return findings.filter(({ severity }) => severity !== "info");
}
