// A bucket as a store. A snapshot passes through a temporary folder, and rclone moves it from and to there.

import type { ObjectName } from "../../../core/common-fields";
import type { Container, PodTemplate } from "../../../kube/objects";
import type { StringMap } from "../../../util/json";
import { quoted } from "../../../util/wording";
import { literalArgument } from "../pods/flags";
import { type Bucket, type Scheme, splitUrl } from "./bucket-fields";
import { FETCH_SCRIPT, LISTING_SCRIPT, RECEIPT, SERIES, UPLOAD_SCRIPT } from "./bucket-scripts";
import { containerLike, SNAPSHOTS, SNAPSHOTS_MOUNT } from "./pods";
import { FETCH, type Listed, type Store } from "./store";

const RCLONE_IMAGE = "rclone/rclone:1.73.3";
/** The name of the container that uploads. */
export const UPLOAD = "upload";

/** rclone reads the options of the remote "store" from the variables with this prefix. */
const OPTION = "RCLONE_CONFIG_STORE_";

interface Backend {
  options(bucket: Bucket): Record<string, string | undefined>;
  /** The keys of the Secret, by the options that they fill. */
  keys: StringMap;
  optionalKeys?: StringMap;
  /** What the pod needs for a workload identity, beside its service account. */
  identityLabels?: StringMap;
}

/** rclone would otherwise create a bucket that is missing, so that a misspelt name would go unnoticed. */
const BACKENDS: Record<Scheme, Backend> = {
  s3: {
    options: ({ endpoint, region }) => ({
      TYPE: "s3",
      PROVIDER: endpoint ? "Other" : "AWS",
      REGION: region,
      NO_CHECK_BUCKET: "true",
    }),
    keys: { ACCESS_KEY_ID: "AWS_ACCESS_KEY_ID", SECRET_ACCESS_KEY: "AWS_SECRET_ACCESS_KEY" },
    optionalKeys: { SESSION_TOKEN: "AWS_SESSION_TOKEN" },
  },
  gs: {
    options: () => ({ TYPE: "gcs", BUCKET_POLICY_ONLY: "true", NO_CHECK_BUCKET: "true" }),
    keys: { SERVICE_ACCOUNT_CREDENTIALS: "credentials.json" },
  },
  azblob: {
    options: ({ account }) => ({ TYPE: "azureblob", ACCOUNT: account, NO_CHECK_CONTAINER: "true" }),
    keys: { KEY: "AZURE_STORAGE_KEY" },
    identityLabels: { "azure.workload.identity/use": "true" },
  },
};

const homeFolderOf = ({ namespace, name }: ObjectName): string => `${namespace}/${name}`;

/** With a Secret, rclone looks for no other credentials, so a wrong one never falls back on those of the node. */
function variablesOf(owner: ObjectName, bucket: Bucket): NonNullable<Container["env"]> {
  const { url, endpoint, secretName } = bucket;
  const { scheme, path } = splitUrl(url);
  const { options, keys, optionalKeys = {} } = BACKENDS[scheme];
  const prefixed = <T>(record: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(record).map(([name, value]) => [OPTION + name, value]));
  const plain = {
    STORE: `store:${path}`,
    STORE_URL: url,
    HOME_FOLDER: homeFolderOf(owner),
    ...prefixed({ ...options(bucket), ENDPOINT: endpoint, ENV_AUTH: String(!secretName) }),
  };
  const fromSecret = (variables: StringMap, optional?: true): NonNullable<Container["env"]> =>
    Object.entries(variables).flatMap(([name, key]) =>
      secretName ? { name, valueFrom: { secretKeyRef: { name: secretName, key, optional } } } : [],
    );
  return [
    ...Object.entries(plain).flatMap(([name, value]) => (value ? { name, value: literalArgument(value) } : [])),
    ...fromSecret(prefixed(keys)),
    ...fromSecret({ ...prefixed(optionalKeys), STORE_CA: "ca.crt" }, true),
  ];
}

/** The URL of the bucket that one of these containers works on. */
export function bucketUrlOf(containers: readonly Container[] = []): string | undefined {
  const variable = containers.flatMap(({ env = [] }) => env).find(({ name }) => name === "STORE_URL");
  return variable?.value?.split("$$").join("$");
}

export interface BucketStore extends Store {
  /** A container that runs one of the bucket's scripts. */
  running(member: PodTemplate, name: string, script: string, args: string[], env?: Container["env"]): Container;
}

/** `owner` is the lockserver. */
export function bucketStore(owner: ObjectName, bucket: Bucket): BucketStore {
  const { url, serviceAccountName, image = RCLONE_IMAGE } = bucket;
  const running: BucketStore["running"] = (member, name, script, args, env = []) =>
    containerLike(member, {
      name,
      image,
      command: ["sh", "-c", script, name, ...args],
      workingDir: SNAPSHOTS,
      env: [...env, ...variablesOf(owner, bucket)],
      volumeMounts: [SNAPSHOTS_MOUNT],
    });
  const identity = serviceAccountName && { serviceAccountName, labels: BACKENDS[splitUrl(url).scheme].identityLabels };
  return {
    label: `the bucket ${quoted(url)}`,
    access: { volumes: [{ name: SNAPSHOTS_MOUNT.name, emptyDir: {} }], ...identity },
    running,
    keeping: (member, { saved, name, env }, { series, keep }) =>
      running(member, UPLOAD, UPLOAD_SCRIPT, [saved, name, series, ...(keep ? [String(keep)] : [])], env),
    fetching(member, file) {
      const path = `${SNAPSHOTS}/snapshot.db`;
      const fetch = running(member, FETCH, FETCH_SCRIPT, [literalArgument(file), path, "/dev/termination-log"]);
      return { initContainers: [fetch], volumes: [], path, mount: SNAPSHOTS_MOUNT };
    },
    listing: (member) => running(member, "list", LISTING_SCRIPT, []),
    readListing: (lines) => readListing(homeFolderOf(owner), lines),
  };
}

/** A file in a series counts only with its receipt. Any other is one that somebody has put there. */
function readListing(folder: string, lines: readonly string[]): Listed[] {
  const objects = lines.flatMap((line) => {
    const [, day, time, size, path] = /^([-\d]{10}) ([:\d]{8}) (\d+) (.+)$/.exec(line) ?? [];
    // A copy of the bucket has new times, so the one in a snapshot's name counts.
    const named = /\/(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d)Z-[^/]*$/.exec(path ?? "");
    const savedAt = named ? `${named.slice(1, 4).join("-")}:${named.slice(4).join(":")}` : `${day}T${time}`;
    return path ? { path, savedAt: Date.parse(`${savedAt}Z`), size: Number(size) } : [];
  });
  const [receipt, inSeries] = [new RegExp(`^(.*)${RECEIPT}$`), new RegExp(`^${SERIES}/`)];
  const revisions = new Map(objects.map(({ path }) => receipt.exec(path)).map((match) => [match?.[1], match?.[2]]));
  return objects
    .filter(({ path }) => (inSeries.test(path) ? revisions.has(path) : /\.(db|gz)$/.test(path)))
    .map(({ path, ...rest }) => ({ file: `${folder}/${path}`, ...rest, revision: revisions.get(path) || undefined }));
}
