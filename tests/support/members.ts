// Changes of an EtcdLockserver's members, checked through clients that share nothing with the provider.
import { type Credentials, EtcdClients } from "../../dev/etcd-clients";
import { eventually, kube } from "./cluster";
import { isReady } from "./etcd";
import type { Lockserver } from "./lockserver";

/** Does the work while clients use the etcd, and expects that they lose neither a write nor the lock. */
export async function whileServing<T>(
  { namespace }: Lockserver,
  work: (clients: EtcdClients) => Promise<T>,
  credentials?: Credentials,
) {
  const clients = await EtcdClients.start(kube, namespace, credentials);
  try {
    const result = await work(clients);
    const { acknowledged, lost, holders, refusals } = await clients.stop();
    expect({ lost, holders, refusals }).toEqual({ lost: [], holders: ["holder", "holder"], refusals: [] });
    expect(acknowledged).toBeGreaterThan(0);
    return result;
  } finally {
    clients.abandon();
  }
}

/** Exactly that many pods, all Ready, and etcd's own list has the same members, all of them voters. */
export async function expectMembers(lockserver: Lockserver, size: number) {
  const names = Array.from({ length: size }, (_, ordinal) => `${lockserver.name}-${ordinal}`);
  const pods = await lockserver.pods();
  expect(pods.map((pod) => [pod.metadata.name, isReady(pod)])).toEqual(names.map((name) => [name, true]));
  const lines = (await eventually(() => lockserver.etcd.ctl("member", "list"))).split("\n");
  const listed = lines.map((line) => line.split(", ")).map(([, state, name, , , learner]) => [name, state, learner]);
  expect(listed.sort().map(([name, state, learner]) => [name, state, learner === "true"])).toEqual(
    names.map((name) => [name, "started", false]),
  );
}

export async function expectVolumes(lockserver: Lockserver, className: string, size: string, members = 3) {
  const claims = await lockserver.claims();
  const volumes = claims.map(({ spec, status }) => [spec.storageClassName, status.capacity.storage]);
  expect(volumes).toEqual(Array.from({ length: members }, () => [className, size]));
}
