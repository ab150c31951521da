// The ConfigMap that holds the roster. The pods read their `--initial-cluster` from it each time that they start, so
// a change of members restarts nobody.

import { whyTaken, writingCompanion } from "../../../core/companion";
import type { Goal } from "../../../core/goal";
import { tokenOn } from "../../../core/ownership";
import type { Write } from "../../../core/step";
import { CONFIG_MAPS, type ConfigMap } from "../../../kube/objects";
import { isObject, type JsonObject, mergePatch, parseJson, type StringMap } from "../../../util/json";
import { isBootstrapped } from "../../shared/claim-state";
import type { Lockserver, Roster } from "../model/live";
import { bootstrapList, CLUSTER_VARIABLE, rosterName, STATE_VARIABLE, selectorOf } from "../model/names";
import { advertisesTls } from "../tls/pod";
import { wantedTls } from "../tls/stages";

/** An `--initial-cluster` that names no real member. A member with data ignores it, and one without data exits. */
const NOBODY = "sealed=http://localhost:2380";

function dataOf(goal: Goal, live: Lockserver, roster: Roster): StringMap {
  return {
    [CLUSTER_VARIABLE]: roster.bootstraps
      ? bootstrapList(goal.values, roster.size, advertisesTls(wantedTls(goal, live)))
      : (roster.joining?.invitation ?? NOBODY),
    [STATE_VARIABLE]: roster.bootstraps ? "new" : "existing",
    ...(roster.joining?.isHeld && { [roster.joining.name]: "held" }),
    roster: JSON.stringify(roster, [
      "size",
      "bootstraps",
      "clusterId",
      "moving",
      "hasHelper",
      "joining",
      ...JOINING_KEYS,
    ]),
  };
}

/** The keys have a fixed order, so that equal rosters serialise to the same text. */
const JOINING_KEYS = ["name", "formerId", "formerClaim", "isHeld", "invitation", "waitingPod"];

export function readRoster(configMap: ConfigMap | undefined): Roster | undefined {
  const roster = configMap && tokenOn(configMap) ? parseJson(configMap.data?.roster ?? "") : undefined;
  return isObject(roster) && Number.isInteger(roster.size) ? (roster as unknown as Roster) : undefined;
}

export function writingRoster(goal: Goal, live: Lockserver, roster: Roster): Write[] {
  const { configMap } = live;
  if (whyTaken(goal, CONFIG_MAPS, configMap)) return [];
  const [{ name }, data] = [goal.target, dataOf(goal, live, roster)];
  const wanted = { metadata: { name: rosterName(name), labels: selectorOf(name) }, data };
  const changes = mergePatch({ data: configMap?.data }, { data }) as JsonObject;
  return writingCompanion(goal, CONFIG_MAPS, configMap, wanted, changes);
}

/** Whether the variables are those that the roster in the same ConfigMap calls for. */
export function isRosterIntact(goal: Goal, live: Lockserver): boolean {
  const { configMap, roster } = live;
  const wanted = roster && dataOf(goal, live, roster);
  return [CLUSTER_VARIABLE, STATE_VARIABLE].every((key) => wanted && configMap?.data?.[key] === wanted[key]);
}

/** The roster that matches the live objects. */
export function currentRoster(live: Lockserver): Roster {
  const size = live.members.length;
  if (!isBootstrapped(live)) return { size, bootstraps: true };
  const { bootstraps, clusterId, ...work } = live.roster ?? {};
  return { ...work, size, clusterId: (bootstraps ? undefined : clusterId) ?? live.etcd?.leader?.clusterId };
}
