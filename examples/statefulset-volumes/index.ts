import * as k8s from "@pulumi/kubernetes";
import { StatefulSetVolumes } from "pulumi-kube-storage";

const size = "50Gi";

const volumes = new StatefulSetVolumes("prometheus", {
  statefulSet: { name: "prometheus-server", namespace: "monitoring" },
  storage: { "storage-volume": size },
});

// The chart gets the same size, and is upgraded only once the StatefulSet has it.
new k8s.helm.v3.Release(
  "prometheus",
  {
    name: "prometheus",
    namespace: "monitoring",
    chart: "./charts/prometheus",
    values: { server: { statefulSet: { enabled: true }, persistentVolume: { size } } },
  },
  { dependsOn: volumes },
);
