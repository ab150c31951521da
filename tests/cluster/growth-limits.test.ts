// A growth that the namespace forbids is found out before the first write.
import { pathOf } from "../../dev/kube";
import { type Site, scenarioFor } from "../faults/etcd-site";
import { ETCD_CLUSTER, lockserverOf, VITESS_LOCKSERVER } from "../faults/etcd-subjects";
import { eventually, kube } from "../support/cluster";
import type { Driver } from "../support/driver";
import { isWrite } from "../support/interruptions";
import { expectEmptyPlan, failure } from "../support/lifecycle";
import { relayed } from "../support/platform";
import { ETCD_ROLES, holderOf } from "../support/roles";

const SUBJECTS = [lockserverOf(3), VITESS_LOCKSERVER, ETCD_CLUSTER];

/** The roles may not read limit ranges. */
const narrowUser = ({ namespace }: Site) => holderOf(ETCD_ROLES, namespace);

/** Admission reads its rules from a cache, so wait until it refuses this size. */
function awaitRefusal({ subject, namespace }: Site, storage: string, reason: RegExp) {
  const path = `${pathOf("PersistentVolumeClaim", subject.claimName(0), namespace)}?dryRun=All`;
  const patch = { spec: { resources: { requests: { storage } } } };
  return eventually(() =>
    expect(kube.request("PATCH", path, patch, "application/merge-patch+json")).rejects.toThrow(reason),
  );
}

async function expectRefused(site: Site, stack: Driver, size: string, reason: RegExp) {
  const writes: string[] = [];
  const watched = relayed(stack, {
    relay(request, send) {
      if (isWrite(request)) writes.push(`${request.method} ${request.path}`);
      return send();
    },
  });
  for (const env of [{}, await narrowUser(site)]) {
    for (const command of ["preview", "up"] as const)
      expect(await failure(watched, command, site.program({ size }), { env })).toMatch(reason);
  }
  expect(writes).toEqual([]);
  await site.expectRequests("10Gi");
}

async function expectGrown(site: Site, stack: Driver, size: string) {
  const env = await narrowUser(site);
  expect((await stack.preview(site.program({ size }), { env })).changes).toEqual({ etcd: "update" });
  await stack.up(site.program({ size }), { env });
  await site.expectRunning({ size, value: "precious" });
  await expectEmptyPlan(stack);
}

scenarioFor(
  SUBJECTS,
  "a size above a LimitRange fails the preview, and its maximum does not",
  async ({ site, stack }) => {
    await site.start(stack);
    const limits = [{ type: "PersistentVolumeClaim", max: { storage: "15Gi" } }];
    const range = { metadata: { name: "small" }, spec: { limits } };
    await kube.request("POST", `/api/v1/namespaces/${site.namespace}/limitranges`, range);
    await awaitRefusal(site, "20Gi", /maximum storage usage/);

    await expectRefused(site, stack, "20Gi", /maximum storage usage.*15Gi/);
    await expectGrown(site, stack, "15Gi");
  },
);

scenarioFor(
  SUBJECTS,
  "a ResourceQuota counts all claims together, in the preview too",
  async ({ site, stack, subject }) => {
    await site.start(stack);
    // Room for 18Gi each, beside the 1Gi of somebody else. Of three claims, any one could grow to 20Gi.
    const hard = { "requests.storage": `${1 + 18 * subject.members}Gi` };
    await kube.create("ResourceQuota", { metadata: { name: "storage", namespace: site.namespace }, spec: { hard } });
    await awaitRefusal(site, "100Gi", /exceeded quota/);

    await expectRefused(site, stack, "20Gi", /quota/i);
    await expectGrown(site, stack, "18Gi");
  },
);
