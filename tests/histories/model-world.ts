import { PROVISIONER } from "../../dev/node/volumes";
import { attempt } from "../model/admission";
import { ModelCluster } from "../model/cluster";
import { Driver } from "../support/driver";
import { addBelongings } from "./belongings";
import { isClass } from "./class-kinds";
import { CLASS_SUBJECTS } from "./class-subjects";
import { addVolumes } from "./class-volumes";
import { Disks } from "./disks";
import type { History } from "./moves";
import { BYSTANDER } from "./reading";
import { Safeguards } from "./safeguards";
import { driven, interruptible, KINDS, type World } from "./world";

export async function modelWorld({ type, latencyMs }: History): Promise<World> {
  const cluster = new ModelCluster("model", latencyMs);
  const { server, clock } = cluster;
  const { platform, run } = interruptible({
    clock,
    connect: async (_choice, env) => (env.KUBECONFIG ? new ModelCluster(env.KUBECONFIG) : cluster).transport,
  });
  const kinds = [
    ...KINDS,
    ...Object.keys(CLASS_SUBJECTS),
    "Secret",
    "Job",
    "CronJob",
    ...(type === "StorageClass" ? ["PersistentVolume"] : []),
  ];
  const objects = async () => kinds.flatMap((kind) => server.list(kind));
  const disks = isClass(type) ? undefined : new Disks(cluster);
  for (const name of isClass(type) ? [] : ["gold", "silver"]) {
    const metadata = { name, labels: { [BYSTANDER]: "true" } };
    server.create("VolumeAttributesClass", { metadata, driverName: PROVISIONER, parameters: { tier: name } });
  }
  return {
    id: "h",
    kube: {
      create: async (kind, object) => server.create(kind, object),
      patch: async (kind, name, patch, namespace) => server.patch(kind, name, namespace, patch),
      patchStatus: async (_kind, object, status) => server.update(object, { status }),
      delete: async (kind, name, namespace) => void attempt(() => server.delete(kind, name, namespace)),
    },
    ...driven(new Driver({ platform, project: "h" })),
    namesake: () => new Driver({ platform, project: "h", env: { PULUMI_BACKEND_URL: "file:///namesake" } }),
    timeouts: { short: "30s", long: "300s" },
    settle() {
      cluster.settle();
      return objects();
    },
    objects,
    run,
    onPod(listener) {
      server.onChange = (object, isGone) => {
        if (object.kind === "Pod") listener(object, isGone);
        if (object.kind === "PersistentVolume") disks?.notice(object, isGone);
      };
    },
    close: async () => {},
    setAlarm(isOn) {
      cluster.node.hasAlarm = isOn;
    },
    etcds: {
      on: (claims) => cluster.node.etcdsOn(claims),
      takeLostQuorums: () => cluster.node.lostQuorums.splice(0),
      removeMember: (pod) => cluster.node.removeMember(pod),
    },
    ...(type === "EtcdLockserver" && {
      safeguards: new Safeguards(cluster, "h"),
      addBelongings: () => addBelongings(cluster, "h"),
    }),
    ...(type === "StorageClass" && { addBelongings: () => addVolumes(cluster, "h") }),
    disks,
    wrongCluster: { KUBECONFIG: "elsewhere" },
  };
}
