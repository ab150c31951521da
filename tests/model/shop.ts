// A stack on the model, beside somebody else's database, and the comment that a pull request to it gets.
import { PROVISIONER } from "../../dev/node/volumes";
import type { Transport } from "../../provider/kube/transport";
import { DEFER_REFUSALS } from "../../provider/pulumi/host/deferred-refusal";
import type { Declaration, Program } from "../support/description";
import { Driver } from "../support/driver";
import { report } from "../support/previews";
import { ModelCluster } from "./cluster";
import { isReview } from "./http";
import { ModelWorkload, NAMESPACE } from "./workload";

export const storageClass = (args: object = {}): Declaration => ({
  type: "StorageClass",
  args: { provisioner: PROVISIONER, allowVolumeExpansion: true, ...args },
});

export const etcd = ({ size = "20Gi", ...args }: any = {}): Declaration => ({
  type: "EtcdLockserver",
  args: {
    metadata: { namespace: NAMESPACE },
    dataVolumeClaimTemplate: { storageClassName: "third", resources: { requests: { storage: size } } },
    ...args,
  },
});

/** The volumes of the database, which has three replicas with 4Gi each. */
export const volumes = (storage: string, args: object = {}): Declaration => ({
  type: "StatefulSetVolumes",
  args: { statefulSet: { name: "db", namespace: NAMESPACE }, storage: { data: storage }, ...args },
});

export class ModelShop {
  readonly cluster = new ModelCluster("model");
  readonly workload = new ModelWorkload({ kind: "StatefulSet", replicas: 3 }, this.cluster);
  readonly stack: Driver;
  /** The credentials have only the role for previews. */
  isReadOnly = false;

  static async deploy(program: Program) {
    const shop = new ModelShop();
    await shop.stack.up(program);
    shop.cluster.settle();
    return shop;
  }

  constructor() {
    const { clock, transport: direct } = this.cluster;
    const answer = (status: number, body: object) => ({ status, warnings: [], text: JSON.stringify(body) });
    const isRead = (verb: string, what: string) => /^(get|list)$/i.test(verb) && !/secrets|portforward/.test(what);
    const transport: Transport = {
      ...direct,
      send: async (request, ...rest) => {
        if (this.isReadOnly && isReview(request)) {
          const { verb, resource, subresource } = (request.body as any).spec.resourceAttributes;
          return answer(201, {
            ...(request.body as object),
            kind: "SelfSubjectAccessReview",
            metadata: {},
            status: { allowed: isRead(verb, `${resource}/${subresource}`) },
          });
        }
        if (this.isReadOnly && !isRead(request.method, request.path)) {
          return answer(403, { kind: "Status", reason: "Forbidden", message: "forbidden" });
        }
        return direct.send(request, ...rest);
      },
    };
    this.stack = new Driver({ project: "shop", platform: { clock, connect: async () => transport } });
  }

  /** Gives a class some bound claims. */
  addClaims(storageClassName: string, amount: number) {
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    for (let i = 0; i < amount; i++) this.workload.create("PersistentVolumeClaim", `${storageClassName}-${i}`, spec);
    this.cluster.settle();
  }

  /** What `kube-storage preview` prints, and its exit code. */
  async comment(program: Program, ...args: string[]) {
    const options = { refresh: true, flags: ["--show-replacement-steps"], env: { [DEFER_REFUSALS]: "1" } };
    return report((await this.stack.preview(program, { ...options, foresees: true, mayFail: true })).stdout, ...args);
  }
}
