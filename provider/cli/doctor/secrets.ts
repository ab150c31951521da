// etcd and provisioners quote the settings that they reject. An object's marks say which of those were secrets.

import { secretsOn } from "../../core/declaration";
import type { KubeObject } from "../../core/objects";
import { etcdContainerOf } from "../../etcd/client/pod";
import type { Pod } from "../../kube/objects";
import { type Json, member, stringsIn, toJson } from "../../util/json";
import { parsePath } from "../../util/path";

/** A class has each argument at its own path. */
export function secretsOfClass(object: KubeObject): string[] {
  const at = (path: string): Json | undefined => {
    const [field = "", key] = parsePath(path);
    const whole = member(toJson(object), String(field));
    return member(whole, String(key)) ?? whole;
  };
  return secretsOn(object)
    .filter((path) => /^(parameters|mountOptions)\b/.test(path))
    .flatMap((path) => stringsIn(at(path)));
}

/** A pod does not show which argument a flag or a variable has come from, so one secret hides them all. */
export function secretsOfMember(etcd: KubeObject, pod: Pod): string[] {
  if (!secretsOn(etcd).some((path) => /^(extraFlags|extraEnv|etcdOptions)\b/.test(path))) return [];
  const { command = [], args = [], env = [] } = etcdContainerOf(pod) ?? {};
  const values = [
    ...[...command, ...args].map((word) => word.replace(/^-[^= ]*[= ]?/, "")),
    ...env.map(({ value }) => value ?? ""),
  ];
  return values.flatMap((value) => [value, value.split("$$").join("$")]);
}
