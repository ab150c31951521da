import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, FieldTable, PathOf, Values } from "../../../core/field";
import { dnsSubdomain } from "../../../core/names";
import { oneOf, text } from "../../../core/shape";
import { keysOf, member, type StringMap, UNKNOWN } from "../../../util/json";
import { childPath, getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import {
  etcdOutputs,
  identityFields,
  LIFECYCLE_FIELDS,
  lockserverSpecFaults,
  lockserverSpecFields,
  nodeSelector,
  RESERVED,
  reservedSettings,
  rolling,
} from "../../fields";
import type { Layout } from "../../model/backend";
import { declaredSetting, QUOTA_FLAG } from "../../model/settings";
import type { EtcdLockserverArgs } from "./resource";

/** A pod's revision label holds the name and 11 more characters. */
const MAX_NAME_LENGTH = 52;

export const VOLUME = "data";
export const POD_NAME = "POD_NAME";

export const ETCD_LOCKSERVER: FieldTable = {
  type: "EtcdLockserver",
  fields: [
    ...identityFields(MAX_NAME_LENGTH),
    {
      path: "replicas",
      shape: oneOf(1, 3, 5, 7),
      default: 3,
      effect: "refuse",
      consequence:
        "Membership is fixed when etcd first starts; for another size, create a second lockserver and move the data.",
    },
    ...lockserverSpecFields({ imagePullPolicy: "IfNotPresent" }),
    rolling("nodeSelector", nodeSelector),
    rolling("priorityClassName", text(dnsSubdomain)),
    ...LIFECYCLE_FIELDS,
  ] satisfies Field<PathOf<EtcdLockserverArgs>>[],
  crossCheck: (values) => [...lockserverSpecFaults(values, values.replicas), ...reserved(values), ...badQuota(values)],
  derived: etcdOutputs("-client", (values) => layoutOf(values).members.flatMap(({ claim }) => claim ?? []), [
    "replicas",
  ]),
};

export function selectorOf(name: string): StringMap {
  return {
    "app.kubernetes.io/name": "etcd",
    "app.kubernetes.io/instance": name,
    "app.kubernetes.io/managed-by": "pulumi-kube-storage",
  };
}

export function layoutOf(values: Values): Layout {
  const { name } = objectName(values);
  const pods = Array.from({ length: Number(values.replicas) }, (_, ordinal) => `${name}-${ordinal}`);
  return {
    members: pods.map((pod) => ({ pod, claim: `${VOLUME}-${pod}` })),
    labels: selectorOf(name),
    companions: [
      { toggle: "createPeerService", kind: "Service", name: `${name}-peer` },
      { toggle: "createClientService", kind: "Service", name: `${name}-client` },
      { toggle: "createPDB", kind: "PodDisruptionBudget", name },
    ],
  };
}

function reserved(values: Values): Fault[] {
  const labels = keysOf(selectorOf(""))
    .filter((key) => member(values.extraLabels, key) !== undefined)
    .map((key) => childPath("extraLabels", key));
  return [...reservedSettings(values, POD_NAME), ...labels].map((path) => ({ path, message: RESERVED }));
}

function badQuota(values: Values): Fault[] {
  const quota = declaredSetting(values, QUOTA_FLAG);
  if (quota === undefined || quota === UNKNOWN) return [];
  const path = member(values.extraFlags, QUOTA_FLAG) === undefined ? "extraEnv" : childPath("extraFlags", QUOTA_FLAG);
  if (!/^[1-9]\d*$/.test(String(quota)))
    return [{ path, message: 'must give the quota as a number of bytes, such as "2147483648".' }];
  const volume = bytesOf(getAt(values, "dataVolumeClaimTemplate.resources.requests.storage"));
  if (volume === 0n || bytesOf(quota) < volume) return [];
  return [{ path, message: "sets a quota that the volume cannot hold. Keep it below half of the volume's size." }];
}
