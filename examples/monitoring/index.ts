// An EtcdLockserver with a PodMonitor and alerts. The Prometheus operator, kube-state-metrics and
// x509-certificate-exporter must be installed already.

import * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import { EtcdLockserver } from "pulumi-kube-storage";
import { alertsFor } from "./alerts";

const config = new pulumi.Config();
const name = "global";
const namespace = config.get("namespace") ?? "vitess";
/** The labels by which your Prometheus selects PodMonitors and rules. */
const labels = config.getObject<Record<string, string>>("prometheusLabels");
const replicas = 3;

const lockserver = new EtcdLockserver(name, {
  metadata: { namespace },
  replicas,
  resources: { requests: { cpu: "100m", memory: "256Mi" } },
  dataVolumeClaimTemplate: { resources: { requests: { storage: "20Gi" } } },
  metricsPort: 2381,
  backup: { schedule: "0 * * * *", volumeClaimTemplate: { resources: { requests: { storage: "60Gi" } } } },
  defrag: { schedule: "30 3 * * *" },
});

function monitoring(kind: "PodMonitor" | "PrometheusRule", spec: object): void {
  const object = { apiVersion: "monitoring.coreos.com/v1", kind, metadata: { name, namespace, labels }, spec };
  new k8s.apiextensions.CustomResource(name, object, { dependsOn: lockserver });
}

monitoring("PodMonitor", {
  selector: { matchLabels: { "app.kubernetes.io/name": "etcd", "app.kubernetes.io/instance": name } },
  podMetricsEndpoints: [{ port: "metrics" }],
});

// Each schedule may miss one run.
const rules = alertsFor({ name, namespace, replicas, snapshotHours: 2, defragHours: 49 });
monitoring("PrometheusRule", { groups: [{ name: `lockserver-${name}`, rules }] });

export const address: pulumi.Output<string> = lockserver.address;
