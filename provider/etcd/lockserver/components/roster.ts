// The ConfigMap that holds the roster. Its content is in members/roster.ts.

import { removingOwn, whyTaken } from "../../../core/companion";
import { refusal, WRITING } from "../../../core/plan";
import { CONFIG_MAPS } from "../../../kube/objects";
import { isMoved } from "../members/change";
import { currentRoster, isRosterIntact, writingRoster } from "../members/roster";
import { rosterName } from "../model/names";
import { hasEarlierPods } from "../pods/manifest";
import type { Component } from "./component";

export const roster: Component = {
  permissions: () => [{ type: CONFIG_MAPS, verbs: WRITING }],
  review(goal, { configMap }) {
    const taken = whyTaken(goal, CONFIG_MAPS, configMap);
    return taken ? [refusal(taken)] : [];
  },
  read({ values }, live) {
    const size = live.members.length;
    // A temporary member count during scaling is not read back as `replicas`.
    return { replicas: size % 2 === 0 || live.roster?.joining ? values.replicas : size };
  },
  sync(goal, live, { membership }) {
    const { primary, configMap, members } = live;
    const current = currentRoster(live);
    const moves = membership && live.claims.some((claim) => isMoved(membership, claim));
    const isDamaged = primary && !hasEarlierPods(primary) && !isRosterIntact(goal, live);
    return [
      { drift: members.length % 2 === 0 && `it has ${members.length} members`, writes: [] },
      {
        drift: isDamaged && `the ConfigMap ${rosterName(goal.target.name)} ${configMap ? "was edited" : "is missing"}`,
        writes: writingRoster(goal, live, { ...current, moving: current.moving || moves || undefined }),
      },
    ];
  },
  remove: (goal, { configMap }) => removingOwn(goal, CONFIG_MAPS, configMap),
};
