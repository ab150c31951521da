// The StatefulSet that the goal calls for at the current stage.

import { readJsonMark } from "../../../core/declaration";
import type { Goal } from "../../../core/goal";
import type { PodTemplate, StatefulSet } from "../../../kube/objects";
import { equal } from "../../../util/json";
import { savedIn } from "../../../volumes/recreate";
import { tlsOf } from "../../client/mounted-tls";
import { admittedDigest, type PodReader } from "../../shared/admission";
import { podsOf } from "../../shared/live";
import type { Decisions } from "../model/decisions";
import type { Lockserver } from "../model/live";
import { wantedTls } from "../tls/stages";
import {
  freshPodTemplate,
  hasEarlierPods,
  hasWantedPods,
  readStatefulSet,
  renderStatefulSet,
  type Tags,
} from "./manifest";
import { CARRIED_RECORD, defaultsOf } from "./records";
import { sleepsBeforeStop } from "./template";

export const POD_READER: PodReader<Lockserver> = {
  read: (goal, live, primary) => readStatefulSet(goal, defaultsOf(goal, live), primary),
  podSettings: ({ spec: { template } }) => ({
    ...template.metadata,
    creationTimestamp: undefined,
    spec: template.spec,
  }),
};

export function hasWantedTls(goal: Goal, live: Lockserver, { spec }: StatefulSet): boolean {
  return equal({ ...tlsOf(spec.template) }, { ...wantedTls(goal, live) });
}

export function isAdmitted(goal: Goal, live: Lockserver, set: StatefulSet): boolean {
  return admittedDigest(POD_READER, goal, live, set) !== undefined;
}

export function wantedStatefulSet(goal: Goal, live: Lockserver, decided: Decisions): StatefulSet {
  const defaults = defaultsOf(goal, live);
  const base = live.primary ?? savedIn(live);
  const others = base
    ? { own: base.metadata, template: base.spec.template.metadata }
    : ((readJsonMark(live.claims[0], CARRIED_RECORD) ?? {}) as { own?: Tags; template?: Tags });
  const render = (template: PodTemplate): StatefulSet =>
    renderStatefulSet(goal, live.members.length, template, others.own);
  const isCurrent = base && !hasEarlierPods(base) && hasWantedTls(goal, live, base);
  if (isCurrent && (hasWantedPods(goal, defaults, base) || isAdmitted(goal, live, base)))
    return render(base.spec.template);
  // The template has to match the pods that somebody has orphaned, or they would restart.
  const orphans = base ? [] : podsOf(live);
  const sleeps = orphans.length > 0 ? orphans.some(sleepsBeforeStop) : decided.sleepsBeforeStop;
  return render(freshPodTemplate(goal, { ...defaults, sleepsBeforeStop: sleeps }, others.template));
}
