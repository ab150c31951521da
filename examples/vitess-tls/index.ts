// A VitessCluster whose topology is an EtcdLockserver with TLS. The Vitess operator must be installed already, and
// its own Deployment needs the same volume and flags, because it talks to the topology too.

import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver } from "pulumi-kube-storage";

const namespace = new pulumi.Config().get("namespace") ?? "vitess";
const resources = { requests: { cpu: "100m", memory: "256Mi" } };

const lockserver = new EtcdLockserver("global", {
  metadata: { namespace },
  resources,
  dataVolumeClaimTemplate: { resources: { requests: { storage: "20Gi" } } },
});

const { extraFlags, ...volume } = lockserver.vitessTls;

const tablets = {
  cell: "zone1",
  type: "replica",
  replicas: 2,
  ...volume,
  // The pods that take backups get the pool's volumes, but not its `extraFlags`.
  vttablet: { resources, extraFlags, vtbackupExtraFlags: extraFlags },
  mysqld: { resources },
  dataVolumeClaimTemplate: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "10Gi" } } },
};
// That Secret is yours to make, as for any VitessCluster.
const shardTemplate = { databaseInitScriptSecret: { name: "shop-init", key: "init_db.sql" }, tabletPools: [tablets] };

new k8s.apiextensions.CustomResource("shop", {
  apiVersion: "planetscale.com/v2",
  kind: "VitessCluster",
  metadata: { name: "shop", namespace },
  spec: {
    globalLockserver: { external: lockserver.external },
    vitessDashboard: { ...lockserver.vitessTls },
    // A cell that names no lockserver shares the global one.
    cells: [{ name: "zone1", gateway: { ...lockserver.vitessTls } }],
    keyspaces: [
      {
        name: "commerce",
        vitessOrchestrator: { ...lockserver.vitessTls },
        partitionings: [{ equal: { parts: 1, shardTemplate } }],
      },
    ],
  },
});
