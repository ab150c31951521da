// The NAMESPACE/NAME that a command acts on.

import { idOf, type ObjectName } from "../core/common-fields";
import { Refusal } from "../core/fault";
import { dnsLabel, type Rule } from "../core/names";
import { tlsOf } from "../etcd/client/mounted-tls";
import { type FoundEtcd, findEtcds, findWorkload } from "../etcd/find";
import type { Api } from "../kube/api";
import type { Pod } from "../kube/objects";
import { quoted } from "../util/wording";
import { UsageError } from "./command";

interface Subject {
  noun: string;
  example: string;
  rule: Rule;
}

export const ETCD: Subject = { noun: "etcd", example: "backend/topo", rule: dnsLabel };

export function parseTarget(text: string | undefined, { noun, example, rule }: Subject): Required<ObjectName> {
  const usage = `Name the ${noun} as NAMESPACE/NAME, such as ${quoted(example)}.`;
  const [namespace, name, ...rest] = (text ?? "").split("/");
  if (!namespace || !name || rest.length > 0) throw new UsageError(usage);
  const [ofNamespace, ofName] = [dnsLabel(namespace), rule(name)];
  if (ofNamespace) throw new UsageError(`${usage} The namespace ${ofNamespace}`);
  if (ofName) throw new UsageError(`${usage} The name ${ofName}`);
  return { namespace, name };
}

/** Finds every etcd with this name, since etcds of different kinds may share one. Fails if there is none. */
export async function requireEtcds(api: Api, target: ObjectName): Promise<FoundEtcd[]> {
  const etcds = await findEtcds(api, target);
  if (etcds.length > 0) return etcds;
  const id = quoted(idOf(target));
  throw new Refusal(
    (await findWorkload(api, target)).length > 0
      ? `${id} is none of the etcds that this package manages. "Bringing in an existing etcd", docs/guides/existing-etcd.md, says how to move it.`
      : `No etcd named ${id} has pods. Check the name and --context.`,
  );
}

/** Why `observeEtcd` gave no view. */
export function missingEtcdRights(label: string, pods: readonly Pod[]): Refusal {
  const secrets = pods.some(tlsOf) ? ', or "get" on "secrets",' : "";
  return new Refusal(
    `The credentials lack "get" and "create" on "pods/portforward"${secrets} in the namespace of ${label}. Add that to their role.`,
  );
}
