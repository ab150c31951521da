// Moves of volumes whose pods write all the time. They run only on the model.
// No pod may run on incomplete data, no volume that has served may go, and nothing of the move may be left.
import { pathOf } from "../../dev/kube";
import { ModelWorkload, NAMESPACE, type Settings, type Shape, TO_NEW } from "../model/workload";
import type { ModelWorld } from "../model/world";
import { type Scenario, type Scenarios, THEIR_LABEL } from "./scenario";

/** Without `from`, the move is the resource's create. `disk` is the class and the size that each claim must get. */
function moving(shape: Shape, from: Settings | undefined, to: Settings, disk: string): Scenario {
  return async (world) => {
    const [workload, stack] = [new ModelWorkload(shape, (world as ModelWorld).cluster), world.stack()];
    for (const claim of workload.claims) workload.server.update(claim, { metadata: { labels: THEIR_LABEL } });
    if (from) await stack.up(workload.program(from));
    const identity = () =>
      workload.claims
        .map(({ metadata }) => [
          metadata.name,
          metadata.labels["example.com/theirs"],
          metadata.managedFields[0].manager,
        ])
        .sort();
    const before = identity();
    const isSet = shape.kind === "StatefulSet";
    return {
      stack,
      program: workload.program(to),
      path: isSet ? pathOf("StatefulSet", "db", NAMESPACE) : pathOf("PersistentVolumeClaim", "data", NAMESPACE),
      namespace: NAMESPACE,
      struckReads: "first",
      carriesLabels: true,
      async verify() {
        workload.expectSettled(to);
        expect(workload.disks).toEqual(before.map(() => disk));
        expect(identity()).toEqual(before);
      },
      cleanUp: async () => {},
    };
  };
}

const AS_IT_IS = { storage: "4Gi", storageClassName: "old" };
const SMALLER = { storage: "2Gi", allowVolumeMigration: true };
const OWNS_CLAIMS = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Retain" } };

export const STATEFUL_SET_MOVES: Scenarios = {
  move: moving(
    { kind: "StatefulSet", replicas: 2, budget: { maxUnavailable: 1 }, spec: OWNS_CLAIMS },
    AS_IT_IS,
    TO_NEW,
    "new 4Gi",
  ),
  "shrink in a create": moving({ kind: "StatefulSet" }, undefined, SMALLER, "old 2Gi"),
};

export const CLAIM_MOVES: Scenarios = {
  "move in a create": moving({ kind: "Deployment" }, undefined, TO_NEW, "new 4Gi"),
  shrink: moving({ kind: "Deployment", replicas: 2, accessMode: "ReadWriteMany" }, AS_IT_IS, SMALLER, "old 2Gi"),
  "move ReadWriteOncePod": moving({ kind: "Deployment", accessMode: "ReadWriteOncePod" }, AS_IT_IS, TO_NEW, "new 4Gi"),
};
