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
