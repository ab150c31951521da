// Finds the claim or the bucket to list: the one on the command line, or else the one that the lockserver saves to.

import { idOf, labelOf, type ObjectName } from "../../core/common-fields";
import { type Fault, Refusal } from "../../core/fault";
import { dnsSubdomain } from "../../core/names";
import { isStanding } from "../../core/objects";
import { canonical } from "../../core/shape";
import { type Bucket, bucketShape } from "../../etcd/lockserver/snapshots/bucket-fields";
import { bucketStore } from "../../etcd/lockserver/snapshots/bucket-store";
import { claimStore } from "../../etcd/lockserver/snapshots/claim-store";
import { BUCKET_MARK } from "../../etcd/lockserver/snapshots/cron-job";
import { backupName } from "../../etcd/lockserver/snapshots/fields";
import { SNAPSHOTS_MOUNT } from "../../etcd/lockserver/snapshots/pods";
import type { Store } from "../../etcd/lockserver/snapshots/store";
import type { Api } from "../../kube/api";
import { CLAIMS, CRON_JOBS } from "../../kube/objects";
import { claimAt } from "../../kube/pods";
import { type Json, keysOf, parseJson, toJson } from "../../util/json";
import { quoted } from "../../util/wording";
import { UsageError } from "../command";

export const STORE_OPTIONS = {
  image: { type: "string" },
  claim: { type: "string" },
  bucket: { type: "string" },
  secret: { type: "string" },
  "service-account": { type: "string" },
  endpoint: { type: "string" },
  region: { type: "string" },
  account: { type: "string" },
} as const;

interface Place {
  bucket?: Bucket;
  claimName?: string;
  image?: string;
}

function readBucket(given: Json | undefined, path: string, refuse: (why: string) => Error): Bucket | undefined {
  const faults: Fault[] = [];
  const bucket = canonical(bucketShape, given, path, faults);
  if (faults[0]) throw refuse(`${faults[0].path}: ${faults[0].message}`);
  return bucket as Bucket | undefined;
}

export function namedStore(flags: Partial<Record<keyof typeof STORE_OPTIONS, string>>): Place | undefined {
  const {
    claim,
    bucket: url,
    secret: secretName,
    "service-account": serviceAccountName,
    endpoint,
    region,
    account,
  } = flags;
  const given = toJson({ url, secretName, serviceAccountName, endpoint, region, account });
  if (keysOf(given).length === 0) {
    const problem = claim && dnsSubdomain(claim);
    if (problem) throw new UsageError(`--claim ${problem}`);
    return claim ? { claimName: claim } : undefined;
  }
  if (claim || !url) throw new UsageError("Give either --claim, or --bucket with its options.");
  if (!secretName === !serviceAccountName) throw new UsageError("Give --bucket either --secret or --service-account.");
  return { bucket: readBucket(given, "bucket", (why) => new UsageError(why)) };
}

/** Without a CronJob, as after a destroy, the lockserver's own claim may still be there. */
async function scheduledStore(api: Api, { namespace, name }: ObjectName): Promise<Place> {
  const cronJob = await api.get(CRON_JOBS, { namespace, name: backupName(name) });
  if (!cronJob) return {};
  const { spec } = cronJob.spec.jobTemplate.spec?.template ?? {};
  const edited = (why: string): Error =>
    new Refusal(
      `${labelOf(CRON_JOBS, cronJob.metadata)} was edited. ${why} Run \`pulumi up --refresh\`, or give --bucket.`,
    );
  return {
    bucket: readBucket(parseJson(cronJob.metadata.annotations?.[BUCKET_MARK] ?? ""), BUCKET_MARK, edited),
    claimName: claimAt(spec, SNAPSHOTS_MOUNT.name),
    image: spec?.containers[0]?.image,
  };
}

export async function findStore(api: Api, target: ObjectName, named?: Place, givenImage?: string): Promise<Store> {
  const place = named ?? (await scheduledStore(api, target));
  const { bucket, claimName = backupName(target.name) } = place;
  const image = givenImage ?? place.image;
  if (bucket) return bucketStore(target, { ...bucket, image });
  const claim = { namespace: target.namespace, name: claimName };
  if (isStanding(await api.get(CLAIMS, claim))) return claimStore(target.name, claimName, image);
  const missing = place.claimName
    ? `${labelOf(CLAIMS, claim)} does not exist, or is being deleted`
    : `No EtcdLockserver ${quoted(idOf(target))} has a backup`;
  throw new Refusal(`${missing}. Check the name and --context, or give --claim or --bucket.`);
}
