import { secret } from "../support/description";
import { archived } from "./belongings";
import type { History } from "./moves";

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

/** Cases that are too rare for the quick share to draw. */
export const RARE: History[] = [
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
  // A member that somebody else has added is removed again.
  history("EtcdCluster", [edit("size", 1), edit("volumeRetention", "Delete")], {
    changes: [{ move: "drift", what: "patch", which: 0 }],
    command: { move: "up", refresh: true },
  }),
];
