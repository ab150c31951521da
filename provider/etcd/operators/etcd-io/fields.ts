import { annotations, labels, objectName } from "../../../core/common-fields";
import type { Fault } from "../../../core/fault";
import type { Field, FieldOptions, FieldTable, PathOf, Values } from "../../../core/field";
import { dnsSubdomain } from "../../../core/names";
import { boolean, integer, list, oneOf, quantity, type Shape, structure, text } from "../../../core/shape";
import { ETCD_CLUSTERS, type SpecObject } from "../../../kube/objects";
import { isObject, keysOf, stringsIn, UNKNOWN } from "../../../util/json";
import { childPath, getAt } from "../../../util/path";
import { discarding, sizeField } from "../../../volumes/fields";
import {
  aboveLimit,
  affinity,
  etcdImage,
  etcdOutputs,
  identityFields,
  LIFECYCLE_FIELDS,
  nodeSelector,
  RETENTION,
  tolerations,
} from "../../shared/fields";
import type { EtcdKind, Layout } from "../../shared/kind";
import { withoutPodDefaults } from "../../shared/pod-defaults";
import { fromFormat1, fromFormat2 } from "../../shared/stored";
import type { EtcdClusterArgs } from "./resource";

/** A pod's revision label holds the name and 11 more characters. */
const MAX_NAME_LENGTH = 52;

/** The operator sets these as variables, and etcd exits when a flag repeats a variable. */
const SET_BY_VARIABLE = ["--data-dir", "--initial-cluster", "--initial-cluster-state"];

export const OPERATORS_VOLUME = "etcd-data";

const CLAIM_PATHS: Record<string, string> = {
  "resources.requests.storage": "storageSpec.volumeSizeRequest",
  "resources.limits.storage": "storageSpec.volumeSizeLimit",
  storageClassName: "storageSpec.storageClassName",
};

type Row = Field<PathOf<EtcdClusterArgs>>;

function ignoredByOperator(path: Row["path"], shape: Shape, options: FieldOptions = {}): Row {
  const consequence =
    "The operator ignores this edit, and its pods have no probe by which to restart them safely; create a second cluster and move the data.";
  return { path, shape, effect: "refuse", consequence, ...options };
}

const imageTag = text((tag) =>
  /^\w[\w.-]{0,127}$/.test(tag) ? undefined : 'must be an image tag, such as "v3.6.14".',
);

export const ETCD_CLUSTER: FieldTable = {
  type: "EtcdCluster",
  fields: [
    ...identityFields(MAX_NAME_LENGTH),
    {
      path: "size",
      shape: integer(1),
      effect: "patch",
      consequence: "The operator adds or removes members one at a time.",
      required: { fix: "Give the number of members, such as 3." },
    },
    ignoredByOperator("version", imageTag, { required: { fix: 'Give etcd\'s image tag, such as "v3.6.14".' } }),
    ignoredByOperator("imageRegistry", text(etcdImage)),
    ignoredByOperator("etcdOptions", list(text()), { freeForm: true }),
    ignoredByOperator("podTemplate.metadata.labels", labels, { freeForm: true, shared: true }),
    ignoredByOperator("podTemplate.metadata.annotations", annotations, { freeForm: true, shared: true }),
    ignoredByOperator("podTemplate.spec.affinity", affinity, { withoutDefaults: withoutPodDefaults }),
    ignoredByOperator("podTemplate.spec.nodeSelector", nodeSelector),
    ignoredByOperator("podTemplate.spec.tolerations", tolerations, { withoutDefaults: withoutPodDefaults }),
    ignoredByOperator("tls.provider", oneOf("auto", "cert-manager")),
    ignoredByOperator("tls.providerCfg", structure("ProviderConfig"), { freeForm: true }),
    sizeField("storageSpec.volumeSizeRequest", "storageSpec"),
    discarding("storageSpec.volumeSizeLimit", quantity()),
    discarding("storageSpec.storageClassName", text(dnsSubdomain)),
    discarding("storageSpec.accessModes", oneOf("ReadWriteOnce", "ReadWriteMany"), {
      default: "ReadWriteOnce",
      within: "storageSpec",
    }),
    discarding("storageSpec.pvcName", text(dnsSubdomain)),
    {
      path: "withoutVolumes",
      shape: boolean,
      effect: "none",
      consequence: "Lets a new etcd run without storageSpec, so that a member loses its data whenever it restarts.",
    },
    ...LIFECYCLE_FIELDS,
  ] satisfies Row[],
  crossCheck,
  retention: RETENTION,
  upgraders: { 1: fromFormat1, 2: fromFormat2 },
  derived: etcdOutputs("", layoutOf, ["size", "storageSpec.accessModes", "storageSpec.pvcName"]),
};

/** The claim that all members share under ReadWriteMany. It is the user's, and is never grown or deleted. */
export function sharedClaimOf(values: Values): string | undefined {
  return getAt(values, "storageSpec.pvcName") as string | undefined;
}

export const ETCD_IO: EtcdKind<SpecObject> = {
  table: ETCD_CLUSTER,
  primaryType: ETCD_CLUSTERS,
  claimPaths: CLAIM_PATHS,
  layout: layoutOf,
  replacesClaims: false,
  runbook:
    'Stop the operator first, or it answers the removal of a member by stopping the last pod. Then remove the member from etcd, add it again, and delete its claim and its pod, as "An EtcdCluster member lost its volume" in docs/reference/troubleshooting.md describes.',
  mendSettings:
    "The operator ignores edits to etcdOptions, so remove the resource from the program, run `pulumi up`, and declare it again with the right ones.",
};

function layoutOf(values: Values): Layout {
  const { name } = objectName(values);
  const hasOwnClaims = values.storageSpec !== undefined && sharedClaimOf(values) === undefined;
  const pods = Array.from({ length: Number(values.size) }, (_, ordinal) => `${name}-${ordinal}`);
  return {
    members: pods.map((pod) => ({ pod, claim: hasOwnClaims ? `${OPERATORS_VOLUME}-${pod}` : undefined })),
    labels: { app: name, controller: name },
    companions: [],
    sharedClaim: sharedClaimOf(values),
  };
}

export function flagOf(argument: string): string {
  return argument.split(/[= ]/)[0] ?? "";
}

function crossCheck(values: Values): Fault[] {
  const faults = storageFaults(values);
  for (const flag of stringsIn(values.etcdOptions).map(flagOf)) {
    if (!SET_BY_VARIABLE.includes(flag)) continue;
    faults.push({
      path: "etcdOptions",
      message: `has ${flag}, which collides with the operator's own variable, and etcd exits on that. Remove it.`,
    });
  }
  const labelsPath = "podTemplate.metadata.labels";
  for (const key of keysOf(getAt(values, labelsPath)).filter((label) => label === "app" || label === "controller")) {
    faults.push({ path: childPath(labelsPath, key), message: "is overwritten by the operator. Choose another key." });
  }
  const issuerPath = "tls.providerCfg.certManagerCfg";
  const lacksIssuer = getAt(values, "tls.providerCfg") !== UNKNOWN && getAt(values, issuerPath) === undefined;
  if (getAt(values, "tls.provider") === "cert-manager" && lacksIssuer) {
    faults.push({ path: issuerPath, message: "is required with cert-manager. Give its issuerKind and issuerName." });
  }
  return faults;
}

function storageFaults(values: Values): Fault[] {
  const storage = (key: string): ReturnType<typeof getAt> => getAt(values, `storageSpec.${key}`);
  const faults = aboveLimit("storageSpec.volumeSizeRequest", storage("volumeSizeRequest"), storage("volumeSizeLimit"));
  if (values.withoutVolumes === true && isObject(values.storageSpec)) {
    faults.push({ path: "withoutVolumes", message: "contradicts storageSpec. Keep one of them." });
  }
  const path = "storageSpec.pvcName";
  if (storage("accessModes") === "ReadWriteMany" && storage("pvcName") === undefined) {
    faults.push({
      path,
      message: "is required with ReadWriteMany. Name the claim that the members share, or use ReadWriteOnce.",
    });
  }
  if (
    storage("accessModes") === "ReadWriteOnce" &&
    storage("pvcName") !== undefined &&
    storage("pvcName") !== UNKNOWN
  ) {
    faults.push({
      path,
      message: "is ignored by the operator unless accessModes is ReadWriteMany. Set that, or remove it.",
    });
  }
  return faults;
}
