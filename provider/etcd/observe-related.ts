// Reads the objects that TLS and snapshots use. The roles of earlier releases may lack the right to read them.

import type { ClusterReader } from "../core/definition";
import { ifPermitted } from "../kube/errors";
import {
  type ApiType,
  CLAIMS,
  CRON_JOBS,
  JOBS,
  type KubeObject,
  labelSelectorOf,
  namesOf,
  PODS,
  SECRETS,
} from "../kube/objects";
import type { StringMap } from "../util/json";
import { observeEtcd } from "./admin/observe";
import type { RelatedNames } from "./model/backend";
import type { Related } from "./model/live";
import { isRunning } from "./model/live";

export async function observeRelated(
  { api, shared }: ClusterReader,
  namespace: string | undefined,
  names: RelatedNames,
): Promise<Related> {
  const denied = shared(`denied ${namespace}`, () => new Set<ApiType>());
  const hidden: ApiType[] = [];
  const permitted = async <T extends KubeObject>(type: ApiType<T>, read: () => Promise<T[]>): Promise<T[]> => {
    const found = denied.has(type) ? undefined : await ifPermitted(read());
    if (found) return found;
    denied.add(type);
    hidden.push(type);
    return [];
  };
  const byName = async <T extends KubeObject>(type: ApiType<T>, wanted: readonly string[]): Promise<T[]> =>
    (await Promise.all([...new Set(wanted)].map((name) => api.get(type, { namespace, name })))).flatMap(
      (object) => object ?? [],
    );
  const byLabels = <T extends KubeObject>(type: ApiType<T>, labels: StringMap): Promise<T[]> =>
    api.list(type, { namespace, labelSelector: labelSelectorOf(labels) });

  const { secretLabels, jobLabels } = names;
  const [secrets, [cronJob], jobs, claims] = await Promise.all([
    secretLabels
      ? permitted(SECRETS, async () => {
          const own = await byLabels(SECRETS, secretLabels);
          return [
            ...own,
            ...(await byName(
              SECRETS,
              names.secrets.filter((name) => !namesOf(own).includes(name)),
            )),
          ];
        })
      : [],
    permitted(CRON_JOBS, () => byName(CRON_JOBS, [names.cronJob])),
    permitted(JOBS, () => byLabels(JOBS, jobLabels)),
    byName(CLAIMS, names.claims),
  ]);
  const jobPods = jobs.length > 0 || cronJob ? await byLabels(PODS, jobLabels) : [];
  const checking = jobPods.filter(isRunning);
  const checked = checking.length > 0 ? ((await observeEtcd(api, checking)) ?? "forbidden") : undefined;
  return { secrets, cronJob, jobs, jobPods, checked, claims, hidden };
}
