// What an `etcdctl` in a Job needs in order to be admitted by the members.

import type { Goal } from "../../../core/goal";
import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { tlsOf } from "../../client/mounted-tls";
import { CLIENT_PORT } from "../../client/pod";
import type { Lockserver } from "../model/live";
import { advertisesTls, ETCDCTL_TLS_FLAGS, tlsAnnotations, tlsMounts, tlsVolumes } from "../tls/pod";

export interface EtcdctlAccess {
  /** The flags that address these hosts and say who calls. */
  flagsFor(...hosts: string[]): string[];
  env: NonNullable<Container["env"]>;
  mounts: NonNullable<Container["volumeMounts"]>;
  /** These two are for the pod. */
  volumes: NonNullable<PodSpec["volumes"]>;
  annotations: StringMap;
}

/** `member` is a member's pod or their template, whose certificates the Job shares. */
export function etcdctlAccess(_goal: Goal, _live: Lockserver, member: PodTemplate): EtcdctlAccess {
  const settings = tlsOf(member);
  const tls = advertisesTls(settings) ? settings : undefined;
  const urlOf = (host: string): string => `${tls ? "https" : "http"}://${host}:${CLIENT_PORT}`;
  return {
    flagsFor: (...hosts) => [`--endpoints=${hosts.map(urlOf).join(",")}`, ...(tls ? ETCDCTL_TLS_FLAGS : [])],
    env: [{ name: "ETCDCTL_API", value: "3" }],
    mounts: tlsMounts(tls) as EtcdctlAccess["mounts"],
    volumes: tlsVolumes(tls) as EtcdctlAccess["volumes"],
    annotations: tlsAnnotations(tls),
  };
}
