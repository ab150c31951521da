import { objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, FieldTable, PathOf, Values } from "../../../core/field";
import { list, oneOf, refined, structure, text } from "../../../core/shape";
import { BUDGETS, SERVICES, type SpecObject, VITESS_LOCKSERVERS } from "../../../kube/objects";
import { keysOf, UNKNOWN } from "../../../util/json";
import { childPath, getAt } from "../../../util/path";
import { bytesOf } from "../../../util/quantity";
import { discarding } from "../../../volumes/fields";
import {
  envNames,
  etcdOutputs,
  identityFields,
  LIFECYCLE_FIELDS,
  lockserverSpecFaults,
  lockserverSpecFields,
  RESERVED,
  RETENTION,
  reservedSettings,
  rolling,
  serviceAnnotations,
  TEMPLATE_PATHS,
  variableOf,
} from "../../shared/fields";
import type { EtcdKind, Layout } from "../../shared/kind";
import { declaredSetting, isDuration, MODE_FLAG, RETENTION_FLAG } from "../../shared/settings";
import { fromFormat1, fromFormat2 } from "../../shared/stored";
import type { VitessLockserverArgs } from "./resource";

/** Leaves room for "-client" in a Service's name. */
const MAX_NAME_LENGTH = 56;
const INDEXES = [1, 2, 3];
const DEFAULT_MEMORY_LIMIT = "256Mi";
/** The operator sets these as variables, and etcd exits when a flag repeats a variable. */
const SET_BY_VARIABLE = [
  "quota-backend-bytes",
  "auto-compaction-mode",
  "auto-compaction-retention",
  "max-request-bytes",
];

const LOCKSERVER_LABEL = "etcd.planetscale.com/lockserver";
const OPERATOR_LABELS = [LOCKSERVER_LABEL, "etcd.planetscale.com/index", "planetscale.com/component"];

type Row = Field<PathOf<VitessLockserverArgs>>;

function serviceFields(service: "clientService" | "peerService"): Row[] {
  return [
    serviceAnnotations(`${service}.annotations`),
    {
      path: `${service}.clusterIP`,
      shape: text(),
      effect: "refuse",
      consequence: "The operator only reads it when it creates the Service.",
    },
  ];
}

const peerUrls = refined(list(text()), (urls, fault) => {
  if (Array.isArray(urls) && urls.length !== INDEXES.length) fault("must hold exactly 3 URLs, one for each member.");
  return urls;
});

export const VITESS_LOCKSERVER: FieldTable = {
  type: "VitessLockserver",
  fields: [
    ...identityFields(MAX_NAME_LENGTH),
    ...lockserverSpecFields({}),
    {
      path: "resources.claims",
      shape: list(structure("ResourceClaim")),
      effect: "patch",
      consequence: "Only stored: the operator never passes it on to the pods, and a preview warns of that.",
    },
    rolling("zone", text()),
    ...serviceFields("clientService"),
    ...serviceFields("peerService"),
    {
      path: "advertisePeerURLs",
      shape: peerUrls,
      effect: "refuse",
      consequence: "etcd only reads them when it first starts, so the members would keep their old URLs.",
    },
    discarding("localMemberIndex", oneOf(...INDEXES), {
      consequence: "The operator deletes the other members' claims, so their data is lost.",
    }),
    ...LIFECYCLE_FIELDS,
  ] satisfies Row[],
  crossCheck,
  retention: RETENTION,
  upgraders: { 1: fromFormat1, 2: fromFormat2 },
  derived: etcdOutputs("-client", layoutOf, ["localMemberIndex"]),
};

export const VITESS: EtcdKind<SpecObject> = {
  table: VITESS_LOCKSERVER,
  primaryType: VITESS_LOCKSERVERS,
  claimPaths: TEMPLATE_PATHS,
  layout: layoutOf,
  replacesClaims: false,
  runbook:
    'Remove it from etcd and add it again by hand, as "A member lost its volume" in docs/reference/vitess-lockserver.md describes.',
};

function layoutOf(values: Values): Layout {
  const { name } = objectName(values);
  const indexes = INDEXES.filter((index) => values.localMemberIndex === undefined || values.localMemberIndex === index);
  return {
    members: indexes.map((index) => ({ pod: `${name}-${index}`, claim: `${name}-${index}` })),
    labels: { [LOCKSERVER_LABEL]: name },
    hasRemoteMembers: values.localMemberIndex !== undefined,
    companions: [
      { toggle: "createClientService", type: SERVICES, name: `${name}-client` },
      { toggle: "createPeerService", type: SERVICES, name: `${name}-peer` },
      { toggle: "createPDB", type: BUDGETS, name: `etcd-lockserver-${name}` },
    ],
  };
}

function crossCheck(values: Values): Fault[] {
  const faults = lockserverSpecFaults(values, values.localMemberIndex === undefined ? INDEXES.length : 1);
  for (const flag of keysOf(values.extraFlags)) {
    if (!SET_BY_VARIABLE.includes(flag) || envNames(values).includes(variableOf(flag))) continue;
    faults.push({
      path: childPath("extraFlags", flag),
      message: `collides with the operator's own variable, and etcd exits on that. Set ${variableOf(flag)} in extraEnv instead.${flag === RETENTION_FLAG ? ` A duration also needs ${variableOf(MODE_FLAG)} set to "periodic".` : ""}`,
    });
  }
  faults.push(...reservedSettings(values).map((path) => ({ path, message: RESERVED })));
  if (
    isDuration(declaredSetting({ extraEnv: values.extraEnv }, RETENTION_FLAG)) &&
    declaredSetting(values, MODE_FLAG) === undefined
  ) {
    faults.push({
      path: `extraEnv[${envNames(values).lastIndexOf(variableOf(RETENTION_FLAG))}]`,
      message: `gives a duration, which the operator's compaction mode reads as a number of revisions. Also set ${variableOf(MODE_FLAG)} to "periodic" in extraEnv.`,
    });
  }
  for (const key of keysOf(values.extraLabels).filter((label) => OPERATOR_LABELS.includes(label))) {
    faults.push({ path: childPath("extraLabels", key), message: "is the operator's own label. Choose another key." });
  }
  const memory = bytesOf(getAt(values, "resources.requests.memory"));
  if (getAt(values, "resources.limits") === undefined && memory > bytesOf(DEFAULT_MEMORY_LIMIT)) {
    faults.push({
      path: "resources.requests.memory",
      message: `is above the operator's default limit of ${DEFAULT_MEMORY_LIMIT}, so no pod could be created. Set resources.limits.memory too.`,
    });
  }
  if ([values.zone, values.affinity].every((value) => value !== undefined && value !== UNKNOWN)) {
    faults.push({
      path: "zone",
      message: "is ignored by the operator when affinity is set. Put the zone into affinity.",
    });
  }
  return faults;
}
