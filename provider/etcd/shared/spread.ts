// Whether the loss of one node or one zone would take the quorum. Volumes keep members where they first ran.

import { type KubeObject, namesOf } from "../../core/objects";
import type { Pod } from "../../kube/objects";
import { listed } from "../../util/wording";
import { zoneOf, zonesOf } from "../../volumes/provisioning";
import { quorumOf } from "./health";
import type { Notice } from "./notice";

const FIX =
  "A member gets a new place with a new volume, so while all of them are healthy, delete the claim and the pod of one.";

/** `nodes` is undefined if they could not be read. Then only the pods' own nodes are known. */
export function spreadNotice(
  pods: readonly Pod[],
  nodes: readonly KubeObject[] | undefined,
  runbook: string,
): Notice | undefined {
  const zoneOfPod = ({ spec }: Pod): string | undefined => {
    const node = nodes?.find(({ metadata }) => metadata.name === spec.nodeName);
    return node && zoneOf(node);
  };
  const domains = [
    { kind: "node", placeOf: ({ spec }: Pod) => spec.nodeName, available: nodes?.length ?? Infinity },
    { kind: "zone", placeOf: zoneOfPod, available: zonesOf(nodes ?? []).length },
  ];
  // A cluster with a single node or zone needs no telling, and with two, one of them always has the majority.
  const notices = domains
    .filter(({ available }) => pods.length > 2 && available > 1)
    .flatMap(({ kind, placeOf, available }): Notice[] => {
      const together = (pod: Pod): Pod[] => pods.filter((other) => placeOf(pod) && placeOf(other) === placeOf(pod));
      const crowded = pods.find((pod) => pods.length - together(pod).length < quorumOf(pods.length));
      if (!crowded) return [];
      return [
        {
          severity: available > 2 ? "warning" : "info",
          code: "not-spread",
          problem: `would lose its quorum with the ${kind} ${placeOf(crowded)}, which has ${listed(namesOf(together(crowded)))}`,
          fix: available > 2 ? `${FIX} ${runbook}` : `It takes three ${kind}s to survive the loss of any one.`,
        },
      ];
    });
  return notices.find(({ severity }) => severity === "warning") ?? notices[0];
}
