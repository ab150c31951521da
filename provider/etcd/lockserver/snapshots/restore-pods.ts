// The pods that unpack a snapshot: into a temporary folder to check it, and on a volume to restore it.

import type { Goal } from "../../../core/goal";
import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import { resultOf } from "../../../volumes/helper-job";
import { CLIENT_PORT, PEER_PORT } from "../../client/pod";
import { versionOf } from "../../shared/versions";
import type { Lockserver } from "../model/live";
import { DATA_DIR, DATA_MOUNT, hostOf, memberAt, peerUrlOf, VOLUME } from "../model/names";
import { advertisesTls } from "../tls/pod";
import { currentTls } from "../tls/stages";
import { acceptingTokens } from "../users/restore-check";
import { askedSnapshot } from "./fields";
import { containerLike, memberOf, podLike } from "./pods";
import { bumpFor, bumpsRevision } from "./revision";
import type { Fetch } from "./store";
import { sourceStore } from "./stores";

/** The check's etcd runs until its Job is deleted, which a killed run does not do. */
const LONGEST_CHECK_SECONDS = 6 * 3600;

export const checkName = ({ target }: Goal): string => `${target.name}-check`;

/** The file to restore. Once the check has run it is the one that passed, although "latest" may have moved since. */
export function fileToRestore(goal: Goal, live: Lockserver): string {
  return resultOf(goal, live.helpers, checkName(goal))?.file ?? askedSnapshot(goal.values)?.file ?? "";
}

function identityFlags(name: string, peerUrl: string): string[] {
  return [
    `--data-dir=${DATA_DIR}`,
    `--name=${name}`,
    `--initial-cluster=${name}=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
  ];
}

/** Unpacking checks the snapshot's hash. */
function unpacking({ path, mount }: Fetch, member: PodTemplate, image: string, flags: string[]): Container {
  const tool = (versionOf(image)?.minor ?? 5) < 5 ? "etcdctl" : "etcdutl";
  return containerLike(member, {
    name: "restore",
    image,
    command: [`/usr/local/bin/${tool}`],
    args: ["snapshot", "restore", path, ...flags],
    env: [{ name: "ETCDCTL_API", value: "3" }],
    volumeMounts: [mount, DATA_MOUNT],
  });
}

/** A pod that first fetches the snapshot. */
function besideSnapshot(
  goal: Goal,
  live: Lockserver,
  member: PodTemplate,
  specFor: (fetch: Fetch) => PodSpec,
): PodTemplate {
  const store = sourceStore(goal.values);
  const fetch = store.fetching(member, fileToRestore(goal, live));
  const { initContainers = [], volumes = [], ...spec } = specFor(fetch);
  return podLike(goal, member, store, {
    ...spec,
    initContainers: [...fetch.initContainers, ...initContainers],
    volumes: [...fetch.volumes, ...volumes],
  });
}

/** Starts etcd on the snapshot. It listens only inside its pod, where a port-forward reaches it and no other pod does. */
export function checkingPod(goal: Goal, live: Lockserver, image: string): PodTemplate {
  const member = memberOf(goal, live);
  const [clientUrl, peerUrl] = [`http://127.0.0.1:${CLIENT_PORT}`, `http://127.0.0.1:${PEER_PORT}`];
  const identity = identityFlags("check", peerUrl);
  const tokens = acceptingTokens(goal);
  const etcd = containerLike(member, {
    name: "etcd",
    image,
    command: ["/usr/local/bin/etcd"],
    args: [
      ...identity,
      `--listen-peer-urls=${peerUrl}`,
      `--listen-client-urls=${clientUrl}`,
      `--advertise-client-urls=${clientUrl}`,
      ...tokens.args,
    ],
    volumeMounts: [DATA_MOUNT, ...tokens.volumeMounts],
  });
  return besideSnapshot(goal, live, member, (fetch) => ({
    activeDeadlineSeconds: LONGEST_CHECK_SECONDS,
    initContainers: [unpacking(fetch, member, image, identity)],
    containers: [etcd],
    volumes: [{ name: VOLUME, emptyDir: {} }, ...tokens.volumes],
  }));
}

/**
 * Unpacks the snapshot that this operation has checked on a claim, as the data of the first member. A new `token` gives
 * a new cluster id, so that a returning member of the old etcd cannot join this one.
 */
export function seedingPod(goal: Goal, live: Lockserver, image: string, claimName: string, token: string): PodTemplate {
  const { values } = goal;
  const { revision = "0", replaced = "0" } = resultOf(goal, live.helpers, checkName(goal)) ?? {};
  const bump = bumpFor(BigInt(revision), BigInt(replaced), live.at);
  const member = memberOf(goal, live);
  const { pod } = memberAt(values, 0);
  const flags = [
    ...identityFlags(pod, peerUrlOf(values, pod, advertisesTls(currentTls(live)))),
    `--initial-cluster-token=${token}`,
    ...(bumpsRevision(versionOf(image)) ? [`--bump-revision=${bump}`, "--mark-compacted"] : []),
  ];
  return besideSnapshot(goal, live, member, (fetch) => ({
    containers: [unpacking(fetch, member, image, flags)],
    volumes: [{ name: VOLUME, persistentVolumeClaim: { claimName } }],
    // Older releases of etcd resolve the member's host name, which has no DNS record yet.
    hostAliases: [{ ip: "127.0.0.1", hostnames: [hostOf(values, pod)] }],
  }));
}
