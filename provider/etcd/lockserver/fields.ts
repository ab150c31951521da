import { objectName, selfEvident, switching } from "../../core/common-fields";
import type { Fault } from "../../core/fault";
import type { Field, FieldTable, PathOf, Values } from "../../core/field";
import { dnsSubdomain } from "../../core/names";
import { boolean, explained, integer, list, oneOf, refined, type Shape, structure, text } from "../../core/shape";
import { BUDGETS, NETWORK_POLICIES, SERVICES, STATEFUL_SETS, type StatefulSet } from "../../kube/objects";
import { keysOf, member, UNKNOWN } from "../../util/json";
import { childPath } from "../../util/path";
import { bytesOf } from "../../util/quantity";
import { capitalised, inWords } from "../../util/wording";
import { CLIENT_PORT, HOLD, PEER_PORT } from "../client/pod";
import {
  askedSize,
  etcdOutputs,
  identityFields,
  LIFECYCLE_FIELDS,
  lockserverSpecFaults,
  lockserverSpecFields,
  nodeSelector,
  RESERVED,
  RETENTION,
  reservedSettings,
  rolling,
  serviceAnnotations,
  TEMPLATE_PATHS,
} from "../shared/fields";
import type { EtcdKind, Layout } from "../shared/kind";
import { withoutPodDefaults } from "../shared/pod-defaults";
import { declaredSetting, QUOTA_FLAG } from "../shared/settings";
import { fromFormat1, fromFormat2, fromFormat3 } from "../shared/stored";
import { DEFRAG_FIELD, defragFaults } from "./defrag/fields";
import type { EtcdLockserverArgs } from "./model/args";
import {
  DATA_DIR,
  METRICS_FLAG,
  MOST_MEMBERS,
  MOUNT_PATH,
  memberAt,
  membersOf,
  OWN_VARIABLES,
  selectorOf,
  VOLUME,
} from "./model/names";
import { backupClaimName, SNAPSHOT_FIELDS, snapshotFaults } from "./snapshots/fields";
import { clientSecretName, TLS_FIELDS, tlsFaults } from "./tls/fields";
import { TLS_VOLUMES } from "./tls/pod";
import { USER_FIELDS, userFaults, userSecretNames } from "./users/fields";

/** A pod's revision label holds the name and 11 more characters. */
const MAX_NAME_LENGTH = 52;

/** An empty object is kept, because that is how a program leaves the security context to the platform. */
function securityContext(type: string): Shape {
  return { type, read: (value, path, faults) => structure(type).read(value, path, faults) ?? {} };
}

const peers = list(structure("NetworkPolicyPeer"));
const allowedClients: Shape = {
  type: peers.type,
  read(value, path, faults) {
    const read = peers.read(value, path, faults);
    const message = "is empty, which in a NetworkPolicy lets everybody in. List the clients, or leave it out.";
    if (read === undefined) faults.push({ path, message });
    return read;
  },
};

const metricsPort = refined(integer(1), (port, fault) => {
  if (Number(port) > 65535 || port === CLIENT_PORT || port === PEER_PORT) fault("must be a free port, such as 2381.");
  return port;
});

const replicas = explained(oneOf(1, 3, 5, MOST_MEMBERS), (value) => {
  const size = Number(value);
  if (size > MOST_MEMBERS) return "More members only make each write slower.";
  if (size <= 0 || size % 2 !== 0) return undefined;
  return `${capitalised(inWords(size))} members tolerate no more failures than ${inWords(size - 1)}.`;
});

export const ETCD_LOCKSERVER: FieldTable = {
  type: "EtcdLockserver",
  fields: [
    ...identityFields(MAX_NAME_LENGTH),
    {
      path: "replicas",
      shape: replicas,
      default: 3,
      effect: "patch",
      consequence: "Members join or leave one at a time, while etcd serves.",
    },
    ...lockserverSpecFields({ imagePullPolicy: "IfNotPresent" }),
    rolling("nodeSelector", nodeSelector),
    rolling("priorityClassName", text(dnsSubdomain)),
    rolling("serviceAccountName", text(dnsSubdomain)),
    rolling("podSecurityContext", securityContext("PodSecurityContext"), { withoutDefaults: withoutPodDefaults }),
    rolling("securityContext", securityContext("SecurityContext"), { withoutDefaults: withoutPodDefaults }),
    rolling("topologySpreadConstraints", list(structure("TopologySpreadConstraint")), {
      withoutDefaults: withoutPodDefaults,
    }),
    rolling("metricsPort", metricsPort),
    DEFRAG_FIELD,
    ...TLS_FIELDS,
    ...USER_FIELDS,
    ...SNAPSHOT_FIELDS,
    serviceAnnotations("clientService.annotations"),
    serviceAnnotations("peerService.annotations"),
    {
      ...serviceAnnotations("claimAnnotations"),
      consequence: "Applied to the members' claims; a removed key is removed from them.",
      outcome: selfEvident,
    },
    {
      path: "createNetworkPolicy",
      shape: boolean,
      effect: "patch",
      consequence: "Creates or deletes the NetworkPolicy.",
      outcome: switching("Creates the NetworkPolicy.", "Deletes the NetworkPolicy."),
      shared: true,
    },
    {
      path: "allowedClients",
      shape: allowedClients,
      effect: "patch",
      consequence: "Decides who may reach the client port under the NetworkPolicy.",
      outcome: selfEvident,
      withoutDefaults: withoutPodDefaults,
    },
    {
      path: "allowVolumeMigration",
      shape: boolean,
      effect: "none",
      consequence: "Turns a change that would delete the data into a move to new volumes.",
    },
    ...LIFECYCLE_FIELDS,
  ] satisfies Field<PathOf<EtcdLockserverArgs>>[],
  crossCheck: (values) => [
    ...lockserverSpecFaults(values, values.replicas),
    ...reserved(values),
    ...badQuota(values),
    ...clashes(values),
    ...defragFaults(values),
    ...tlsFaults(values),
    ...userFaults(values),
    ...snapshotFaults(values),
  ],
  retention: RETENTION,
  upgraders: { 1: fromFormat1, 2: fromFormat2, 3: fromFormat3 },
  derived: {
    ...etcdOutputs("-client", layoutOf, ["replicas"]),
    clientSecretName,
    userSecretNames,
    backupClaimName,
  },
};

export const LOCKSERVER: EtcdKind<StatefulSet> = {
  table: ETCD_LOCKSERVER,
  primaryType: STATEFUL_SETS,
  claimPaths: TEMPLATE_PATHS,
  layout: layoutOf,
  replacesClaims: true,
  runbook: "`pulumi up --refresh` repairs it.",
};

function layoutOf(values: Values): Layout {
  const { name } = objectName(values);
  return {
    members: membersOf(values, Number(values.replicas)),
    temporaryClaim: values.replicas === 1 ? memberAt(values, 1).claim : undefined,
    labels: selectorOf(name),
    companions: [
      { toggle: "createPeerService", type: SERVICES, name: `${name}-peer` },
      { toggle: "createClientService", type: SERVICES, name: `${name}-client` },
      { toggle: "createPDB", type: BUDGETS, name },
      { toggle: "createNetworkPolicy", type: NETWORK_POLICIES, name },
    ],
  };
}

function reserved(values: Values): Fault[] {
  const labels = keysOf(selectorOf(""))
    .filter((key) => member(values.extraLabels, key) !== undefined)
    .map((key) => childPath("extraLabels", key));
  return [...reservedSettings(values, ...OWN_VARIABLES), ...labels].map((path) => ({ path, message: RESERVED }));
}

/** Arguments that would collide with what the lockserver sets, or that need another one. */
function clashes(values: Values): Fault[] {
  const using = (path: string, key: string, value: string): Fault[] =>
    (Array.isArray(values[path]) ? values[path] : []).flatMap((item, i) =>
      member(item, key) === value
        ? { path: `${path}[${i}].${key}`, message: `must not be "${value}", which etcd itself uses.` }
        : [],
    );
  const faults = [
    ...using("initContainers", "name", "etcd"),
    ...using("sidecarContainers", "name", "etcd"),
    ...["initContainers", "sidecarContainers", "extraVolumes"].flatMap((path) => using(path, "name", HOLD)),
    ...using("extraVolumes", "name", VOLUME),
    ...using("extraVolumeMounts", "mountPath", MOUNT_PATH),
    ...using("extraVolumeMounts", "mountPath", DATA_DIR),
    ...(values.tls === undefined ? [] : TLS_VOLUMES).flatMap((name) => using("extraVolumes", "name", name)),
  ];
  if (
    values.metricsPort !== undefined &&
    ![undefined, UNKNOWN].includes(declaredSetting(values, METRICS_FLAG) as string)
  ) {
    faults.push({
      path: "metricsPort",
      message: `sets ${METRICS_FLAG}, which the program sets too. Keep one of them.`,
    });
  }
  if (values.allowedClients !== undefined && !values.createNetworkPolicy) {
    faults.push({ path: "allowedClients", message: "has no effect without a policy. Set createNetworkPolicy: true." });
  }
  return faults;
}

function badQuota(values: Values): Fault[] {
  const quota = declaredSetting(values, QUOTA_FLAG);
  if (quota === undefined || quota === UNKNOWN) return [];
  const path = member(values.extraFlags, QUOTA_FLAG) === undefined ? "extraEnv" : childPath("extraFlags", QUOTA_FLAG);
  if (!/^[1-9]\d*$/.test(String(quota)))
    return [{ path, message: 'must give the quota as a number of bytes, such as "2147483648".' }];
  const volume = askedSize(values);
  if (volume === 0n || bytesOf(quota) < volume) return [];
  return [{ path, message: "sets a quota that the volume cannot hold. Keep it below half of the volume's size." }];
}
