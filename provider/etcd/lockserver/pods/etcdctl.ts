// What an `etcdctl` in a Job needs in order to be admitted by the members.

import type { Goal } from "../../../core/goal";
import type { Container, PodSpec, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { ROOT, type SecretKey } from "../../client/login";
import { tlsOf } from "../../client/mounted-tls";
import { CLIENT_PORT } from "../../client/pod";
import type { Lockserver } from "../model/live";
import { askedPassword } from "../model/users";
import { advertisesTls, ETCDCTL_TLS_FLAGS, tlsAnnotations, tlsMounts, tlsVolumes } from "../tls/pod";
import { rootSecretFor } from "../tls/stages";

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
export function etcdctlAccess({ values }: Goal, live: Lockserver, member: PodTemplate): EtcdctlAccess {
  const settings = tlsOf(member);
  const root = rootSecretFor(live, member);
  // Root's certificate is mounted in the place of the server's.
  const tls = settings && advertisesTls(settings) ? { ...settings, server: root ?? settings.server } : undefined;
  const password = root ? undefined : askedPassword(values);
  const urlOf = (host: string): string => `${tls ? "https" : "http"}://${host}:${CLIENT_PORT}`;
  return {
    flagsFor: (...hosts) => [`--endpoints=${hosts.map(urlOf).join(",")}`, ...(tls ? ETCDCTL_TLS_FLAGS : [])],
    env: [{ name: "ETCDCTL_API", value: "3" }, ...(password ? loggingIn(password) : [])],
    mounts: tlsMounts(tls) as EtcdctlAccess["mounts"],
    volumes: tlsVolumes(tls) as EtcdctlAccess["volumes"],
    annotations: tlsAnnotations(tls),
  };
}

function loggingIn(secretKeyRef: SecretKey): EtcdctlAccess["env"] {
  return [
    { name: "ETCDCTL_USER", value: ROOT },
    { name: "ETCDCTL_PASSWORD", valueFrom: { secretKeyRef } },
  ];
}
