import { PROVISIONER } from "../../dev/node/volumes";
import { ModelWorld } from "../model/world";
import { addBelongings } from "./belongings";
import { isClass } from "./class-kinds";
import { CLASS_SUBJECTS } from "./class-subjects";
import { addVolumes } from "./class-volumes";
import { Disks } from "./disks";
import type { History } from "./moves";
import { BYSTANDER } from "./reading";
import { Safeguards } from "./safeguards";
import { driven, KINDS, type Venue } from "./venue";

export async function modelVenue({ type, latencyMs }: History): Promise<Venue> {
  const world = new ModelWorld({ latencyMs });
  const { cluster } = world;
  const { server } = cluster;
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
    world,
    ...driven(world, "h"),
    timeouts: { short: "30s", long: "600s" },
    settle() {
      cluster.settle();
      return objects();
    },
    objects,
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
