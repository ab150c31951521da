import { Refusal } from "../../../core/fault";
import { marksOf, requireWritable } from "../../../core/ownership";
import { ensure, proveCreation } from "../../../kube/amend";
import { isConflict } from "../../../kube/errors";
import { CLAIMS, type KubeObject, PODS, STATEFUL_SETS, type StatefulSet } from "../../../kube/objects";
import { removeObject } from "../../../kube/remove";
import type { Operation } from "../../../operation";
import { bytesOf } from "../../../util/quantity";
import { askedSpec, belowCapacity, requestOf } from "../../../volumes/claims";
import { TEMPLATE_PATHS } from "../../fields";
import type { Flavour, Live, Status } from "../../flavour";
import { isRejoining, JOIN_FLAG, LOCKSERVER_RUNBOOK } from "../../model/loss";
import { declaredQuota, judgeImage, judgeQuota, QUOTA_FLAG, runningImages } from "../../model/settings";
import { awaitCluster } from "../../settle";
import { isReady, namesOf, podsOf } from "../../survey";
import { growClaims } from "../../tend-claims";
import { companionDrift, removeCompanions, requireCompanionsWritable, writeCompanions } from "./companions";
import { ETCD_LOCKSERVER, layoutOf, selectorOf } from "./fields";
import {
  hasClaimTemplate,
  isLockserver,
  keepsSkeleton,
  observeStatefulSet,
  patchStatefulSet,
  renderStatefulSet,
} from "./manifest";
import { defaultsOf, recordedImage, recordedMembers, recordsOf } from "./records";

export const statefulSetFlavour: Flavour<StatefulSet> = {
  table: ETCD_LOCKSERVER,
  anchor: STATEFUL_SETS,
  claimPaths: TEMPLATE_PATHS,
  growsOwnClaims: false,
  runbook: LOCKSERVER_RUNBOOK,
  layout: layoutOf,
  observe,
  judge,
  records: recordsOf,
  dryRun,
  write,
  status,
  restart: ({ api }, pod) => removeObject(api, PODS, pod, { onlyIf: () => true }),
  removeExtras: removeCompanions,
};

async function observe(
  operation: Operation,
  live: Live<StatefulSet>,
  anchor: StatefulSet,
): ReturnType<Flavour["observe"]> {
  const defaults = defaultsOf(operation, live);
  const values = observeStatefulSet(operation, defaults, anchor);
  const faults = {
    [`its StatefulSet is scaled to ${anchor.spec.replicas}`]: anchor.spec.replicas !== values.replicas,
    "its StatefulSet was edited":
      anchor.spec.updateStrategy?.type !== "OnDelete" || !keepsSkeleton(operation, defaults, anchor),
    "its StatefulSet has another claim template": !hasClaimTemplate(
      anchor,
      askedSpec(TEMPLATE_PATHS, operation.values),
    ),
  };
  const drift = Object.keys(faults).filter((fault) => faults[fault]);
  return { values, drift: [...drift, ...(await companionDrift(operation))] };
}

async function judge(operation: Operation, live: Live<StatefulSet>): Promise<void> {
  const { label, values, log } = operation;
  if (live.anchor && !isLockserver(live.anchor)) {
    throw new Refusal(
      `${label} cannot be adopted: the StatefulSet of that name was not made by an EtcdLockserver. Choose another name.`,
    );
  }
  const members = recordedMembers(live);
  if (members !== undefined && members !== values.replicas) {
    throw new Refusal(
      `replicas: the claims that exist hold an etcd of ${members} members, and membership is fixed when etcd first starts. Set replicas: ${members}, or delete those claims to start empty.`,
    );
  }
  if (live.claims.length === 0 && isRejoining(values)) {
    throw new Refusal(`extraFlags: with ${JOIN_FLAG} set to "existing", a new etcd cannot start. Remove that flag.`);
  }
  await requireCompanionsWritable(operation);
  const defaults = defaultsOf(operation, live);
  const running = runningImages(live);
  const lastRun = running.length > 0 ? running : [recordedImage(live) ?? []].flat();
  judgeImage(operation, String(values.image ?? defaults.image), lastRun);
  const volume = requestOf(askedSpec(TEMPLATE_PATHS, values));
  judgeQuota(operation, declaredQuota(values) ?? bytesOf(defaults.quota), volume, `extraFlags["${QUOTA_FLAG}"]`);
  if (values.createPeerService === false) {
    log.warn(
      `${label} has no peer Service of its own. Supply a headless ${operation.target.name}-peer that publishes addresses that are not ready.`,
    );
  }
}

/** Made here and not by the StatefulSet's controller, so that they carry their marks and records from the start. */
function missingClaims(operation: Operation, live: Live<StatefulSet>): KubeObject[] {
  const { target, values, claimant } = operation;
  const annotations = { ...marksOf(claimant), ...recordsOf(operation, live, false) };
  return live.members
    .filter(({ claim }) => !claim)
    .map(({ claimName = "" }) => ({
      metadata: { ...target, name: claimName, labels: selectorOf(target.name), annotations },
      spec: askedSpec(TEMPLATE_PATHS, values),
    }));
}

async function dryRun(operation: Operation, live: Live<StatefulSet>): Promise<void> {
  const { api } = operation;
  const defaults = defaultsOf(operation, live);
  if (live.anchor)
    await api.patch(STATEFUL_SETS, live.anchor, patchStatefulSet(operation, defaults, live.anchor), { dryRun: true });
  else await proveCreation(api, STATEFUL_SETS, renderStatefulSet(operation, defaults));
  for (const claim of missingClaims(operation, live).slice(0, 1)) await proveCreation(api, CLAIMS, claim);
  await writeCompanions(operation, { dryRun: true });
}

async function write(operation: Operation, live: Live<StatefulSet>): Promise<void> {
  const { api, label, claimant, values } = operation;
  const { anchor } = live;
  const defaults = defaultsOf(operation, live);
  const asked = askedSpec(TEMPLATE_PATHS, values);
  for (const claim of missingClaims(operation, live)) {
    await api.create(CLAIMS, claim).catch((error: unknown) => {
      if (!isConflict(error)) throw error;
    });
    operation.secured(anchor?.metadata.uid ?? "");
  }
  await writeCompanions(operation);
  await growClaims(operation, live.claims, asked);
  if (anchor && !hasClaimTemplate(anchor, asked)) {
    // The claim template is immutable, so the StatefulSet is made anew around its running pods.
    const wanted = renderStatefulSet(operation, defaults, anchor);
    await proveCreation(api, STATEFUL_SETS, wanted);
    if (values.waitForReady !== false) await awaitCapacity(operation);
    await removeObject(api, STATEFUL_SETS, anchor, { onlyIf: () => true, orphan: true, deadline: operation.deadline });
  }
  const written = await ensure(api, STATEFUL_SETS, {
    create: () => renderStatefulSet(operation, defaults, anchor),
    patch(now) {
      requireWritable(label, now, claimant);
      return patchStatefulSet(operation, defaults, now);
    },
  });
  operation.secured(written.metadata.uid ?? "");
}

async function awaitCapacity(operation: Operation): Promise<void> {
  const asked = askedSpec(TEMPLATE_PATHS, operation.values);
  await awaitCluster(statefulSetFlavour, operation, async ({ members }) => {
    // A volume that no pod has mounted cannot finish growing, and that pod may be waiting for this very update.
    const growing = belowCapacity(
      members.flatMap(({ pod, claim }) => (claim && isReady(pod) ? [claim] : [])),
      asked,
    );
    const size = asked.resources?.requests?.storage;
    return { work: growing.length > 0 ? [`growing ${namesOf(growing).join(", ")} to ${size}`] : [] };
  });
}

async function status(_operation: Operation, live: Live<StatefulSet>): Promise<Status> {
  const { metadata, status: seen } = live.anchor ?? {};
  if (!seen?.updateRevision || (seen.observedGeneration ?? 0) < (metadata?.generation ?? 0)) {
    return { waitingFor: "the StatefulSet controller" };
  }
  return {
    outdated: podsOf(live).filter((pod) => pod.metadata.labels?.["controller-revision-hash"] !== seen.updateRevision),
  };
}
