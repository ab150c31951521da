import { secret } from "../support/description";
import { archived } from "./belongings";
import type { Change, Drift, History } from "./moves";
import { BACKUPS } from "./subjects";

/** A few drawn histories may have no timeout and no kill, so the slow worlds start with this one. */
export const FAILED_CONSENT: History = {
  type: "EtcdLockserver",
  start: [{ move: "edit", path: "replicas", value: 1 }],
  applied: true,
  rounds: [
    {
      changes: [
        { move: "edit", path: "volumeRetention", value: "Delete" },
        { move: "edit", path: "image", value: "gcr.io/missing/etcd-development/etcd:v3.6.14" },
      ],
      command: { move: "up" },
    },
    { changes: [{ move: "remove" }], command: { move: "up", kill: { write: 0, lands: true } } },
    { changes: [], command: { move: "up" } },
  ],
  ending: "none",
  latencyMs: 0,
};

const edit = (path: string, value: unknown) => ({ move: "edit" as const, path, value });
const killedAfter = (write: number) => ({ move: "up" as const, kill: { write, lands: true } });
const history = (type: string, start: History["start"], ...rounds: History["rounds"]): History => ({
  type,
  start,
  applied: true,
  rounds,
  ending: "destroy",
  latencyMs: 0,
});

const up = (...changes: Change[]) => ({ changes, command: { move: "up" as const } });
const drift = (what: Drift): Change => ({ move: "drift", what, which: 0 });
const schedule: Change = { move: "wait", until: "schedule" };
const SIZE = "dataVolumeClaimTemplate.resources.requests.storage";
const single = edit("replicas", 1);
const consent = edit("volumeRetention", "Delete");
const move = [edit("allowVolumeMigration", true), edit("dataVolumeClaimTemplate.storageClassName", "$id-slow")];

/** Cases that are too rare for the quick share to draw. */
export const RARE: History[] = [
  // A stale state meets claims that the operator has made anew.
  history("VitessLockserver", [consent], up(edit("volumeRetention", "Retain")), {
    changes: [drift("delete claims"), { move: "import", back: 1 }],
    command: { move: "destroy" },
  }),
  // A pod without its label blocks the member that is to join.
  history("EtcdCluster", [edit("size", 1)], {
    changes: [drift("unlabel pod"), edit("size", 2), edit("storageSpec.volumeSizeRequest", "20Gi")],
    command: { move: "up", refresh: true },
  }),
  // Somebody else adds a member, whose claim has no marks.
  history(
    "EtcdCluster",
    [edit("size", 1)],
    { changes: [{ move: "drift", what: "patch", which: 2 }], command: { move: "up", replace: true } },
    { changes: [drift("delete namespace")], command: { move: "refresh" } },
  ),
  // A secret reaches a Service or a claim before the StatefulSet.
  ...["clientService.annotations", "claimAnnotations"].flatMap((path) =>
    [0, 1].map((write) =>
      history("EtcdLockserver", [edit("replicas", 1), edit(path, { tier: "gold" })], {
        changes: [edit(path, { tier: secret("hunter1") })],
        command: killedAfter(write),
      }),
    ),
  ),
  // An adoption takes over a budget that it does not want.
  history("EtcdLockserver", [edit("replicas", 1)], {
    changes: [{ move: "rename", with: "adopt" }, edit("createPDB", false)],
    command: { move: "up" },
  }),
  // It does so too after a create that was killed before its StatefulSet.
  {
    ...history(
      "EtcdLockserver",
      [single],
      { changes: [], command: killedAfter(3) },
      up({ move: "rename", with: "adopt" }, edit("createPDB", false)),
    ),
    applied: false,
  },
  // An adoption follows a swap that was killed with others' labels in its note.
  history(
    "StorageClass",
    [],
    {
      changes: [{ move: "drift", what: "their label", which: 0 }, edit("parameters", { type: "ssd" })],
      command: killedAfter(1),
    },
    { changes: [{ move: "rename", with: "adopt" }], command: { move: "up" } },
  ),
  // A snapshot that is corrupt costs nothing, and naming a good one a second time restores it again.
  history(
    "EtcdLockserver",
    [edit("replicas", 1), edit("volumeRetention", "Delete"), edit("restoreFrom", archived("monday.db"))],
    ...[archived("corrupt.db"), null, archived("monday.db")].map((value) => ({
      changes: [edit("restoreFrom", value)],
      command: { move: "up" as const },
    })),
  ),
  // A single member gets TLS, more members, other volumes and another image in one update.
  history(
    "EtcdLockserver",
    [single],
    up(edit("tls", {}), edit("replicas", 3), ...move, edit("image", "gcr.io/etcd-development/etcd:v3.7.0")),
  ),
  // A state from before "Retain" is imported and destroyed.
  history("EtcdLockserver", [single, consent], up(edit("volumeRetention", "Retain")), {
    changes: [{ move: "import", back: 1 }],
    command: { move: "destroy" },
  }),
  // Only the schedule prunes, and neither a snapshot by hand nor one of discarded data. The namespace goes at the end.
  history(
    "EtcdLockserver",
    [single, consent, edit("backup", BACKUPS[0])],
    up(schedule, ...["$now", "by-hand", "by-hand"].map((job): Change => ({ move: "snapshot", job })), schedule),
    up(edit(SIZE, "5Gi")),
    up(schedule, edit("volumeRetention", "Retain")),
    { changes: [drift("delete namespace")], command: { move: "refresh" } },
  ),
  // A new etcd has TLS without the argument, and keeps what it has when the argument is taken away.
  history("EtcdLockserver", [single, edit("tls", null)], up(edit("tls", false)), up(edit("tls", null))),
  // A single member starts on the claim that was made in a lost one's place, and a restore then deletes that.
  history(
    "EtcdLockserver",
    [single, consent, edit("waitForReady", false)],
    {
      changes: [drift("delete claim"), edit("restoreFrom", archived("monday.db"))],
      command: { move: "up", replace: true },
    },
    { changes: [], command: { move: "up", refresh: true } },
  ),
  // A quota has room for a member on its new volume, and not for the temporary member or a restore's trial beside it.
  ...[move, [edit("restoreFrom", archived("monday.db"))]].map((changes) =>
    history("EtcdLockserver", [single, consent, edit(SIZE, "20Gi")], up({ move: "fault", what: "quota" }, ...changes)),
  ),
  // An adoption without TLS finds the Secrets of a killed update.
  history(
    "EtcdLockserver",
    [single],
    { changes: [edit("tls", {})], command: killedAfter(3) },
    up({ move: "rename", with: "adopt" }, edit("tls", false)),
  ),
  // A restore follows a create whose image has never started.
  {
    ...history(
      "EtcdLockserver",
      [single, consent, edit("image", "gcr.io/missing/etcd-development/etcd:v3.6.14")],
      up(),
      up(edit("image", null), edit("restoreFrom", archived("monday.db"))),
    ),
    applied: false,
  },
  // A single member gets TLS and loses it again, in updates that do not wait for it to be Ready.
  history("EtcdLockserver", [single], up(edit("waitForReady", false), edit("tls", {})), up(edit("tls", false))),
  // A forced rename that also sets "Retain" keeps the old claims.
  history("EtcdLockserver", [single, consent], {
    changes: [edit("volumeRetention", "Retain"), edit("metadata.name", "$id-two")],
    command: { move: "up", replace: true },
  }),
  // A refused rename is undone, which leads back to an operator's etcd that has lost a volume.
  {
    ...history(
      "EtcdCluster",
      [edit("size", 3), consent],
      up(drift("delete claim"), edit("waitForReady", false), edit("metadata.name", "$id-two")),
    ),
    ending: "up",
  },
  // A switch to TLS is killed once it has issued its Secrets. Then the claims that know of them are lost or discarded.
  ...[drift("delete claims"), edit(SIZE, "5Gi")].map((change) => ({
    ...history(
      "EtcdLockserver",
      [single, consent],
      { changes: [edit("tls", {})], command: killedAfter(3) },
      {
        changes: [edit("tls", false), change],
        command: { move: "refresh" },
      },
    ),
    ending: "up" as const,
  })),
  // After a total loss, `--replace` restores the same snapshot again.
  history("EtcdLockserver", [edit("restoreFrom", archived("monday.db"))], {
    changes: [drift("delete claims")],
    command: { move: "up", refresh: true, replace: true },
  }),
  // An etcd starts again from its claims, one of whose members somebody had removed.
  {
    ...history("EtcdLockserver", [], { changes: [drift("remove member")], command: { move: "destroy" } }, up()),
    ending: "up",
  },
  // An etcd with a backup is renewed.
  history(
    "EtcdLockserver",
    [single, edit("tls", {}), edit("backup", BACKUPS[0])],
    up({ move: "wait", until: "renewal" }),
  ),
  // A member whose pod has lost its label is removed.
  ...[
    ["EtcdLockserver", "replicas"],
    ["EtcdCluster", "size"],
  ].map(([type, members]) =>
    history(type, [edit(members, 3)], up({ move: "drift", what: "unlabel pod", which: 2 }, edit(members, 1))),
  ),
  // All volumes are lost halfway through a move.
  {
    ...history(
      "EtcdLockserver",
      [single],
      { changes: move, command: killedAfter(5) },
      { changes: [drift("delete claims")], command: { move: "refresh" } },
    ),
    ending: "up",
  },
  // A run is killed between the spec and the delete of a budget that the operator leaves.
  history(
    "VitessLockserver",
    [],
    { changes: [edit("createPDB", false)], command: killedAfter(0) },
    { changes: [], command: { move: "up", refresh: true } },
  ),
  // The snapshot before a discard comes from a pod that has lost its label.
  history("EtcdLockserver", [single, consent, edit("backup", BACKUPS[0])], {
    changes: [drift("unlabel pod"), edit(SIZE, "5Gi")],
    command: { move: "up", refresh: true },
  }),
  // A create finishes the move that a destroy has interrupted.
  {
    ...history(
      "EtcdLockserver",
      [],
      { changes: move, command: killedAfter(25) },
      { changes: [], command: { move: "destroy" } },
    ),
    ending: "up",
  },
  // `--replace` meets a loss that the state does not know of.
  history("EtcdLockserver", [edit("restoreFrom", archived("monday.db"))], {
    changes: [drift("delete claims")],
    command: { move: "up", replace: true },
  }),
  // The only claim that a killed update has set to "Retain" is lost.
  history(
    "EtcdLockserver",
    [single, consent],
    { changes: [edit("volumeRetention", "Retain")], command: killedAfter(0) },
    { changes: [drift("delete claims")], command: { move: "destroy" } },
  ),
  // An adoption fails and is undone, and the user destroys without taking the objects back.
  history(
    "EtcdLockserver",
    [single],
    up({ move: "rename", with: "adopt" }, { move: "fault", what: "stalled growth" }, edit(SIZE, "20Gi")),
    up({ move: "undo" }),
  ),
  // A killed create leaves a Service that the next resource, which has another name, neither wants nor adopts.
  history(
    "EtcdLockserver",
    [single, consent],
    { changes: [], command: { move: "destroy" } },
    { changes: [], command: killedAfter(1) },
    up(edit("createPeerService", false), { move: "rename", with: "nothing" }),
  ),
  // A loss is in the state of a resource that has had no update since its rename.
  history(
    "EtcdLockserver",
    [single],
    up({ move: "rename", with: "alias" }),
    { changes: [drift("delete claims")], command: { move: "refresh" } },
    { changes: [], command: { move: "refresh" } },
  ),
  // A member that somebody else has added is removed again.
  history("EtcdCluster", [edit("size", 1), edit("volumeRetention", "Delete")], {
    changes: [{ move: "drift", what: "patch", which: 0 }],
    command: { move: "up", refresh: true },
  }),
];
