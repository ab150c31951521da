// The jobs that move a volume. The stand-in node runs no copy and serves no logs, so the test answers in its place.
import { eventually, kube } from "../../support/cluster";
import { Driver } from "../../support/driver";
import { createFolderClass } from "../../support/etcd";
import { ForeignSet } from "../../support/foreign-set";
import { expectEmptyPlan } from "../../support/lifecycle";
import { type Relay, relayed } from "../../support/platform";
import { accountOf, denied, type Job, type Scene } from "./job";

function playingTheNode(namespace: string): Relay {
  let state = "ready";
  return async (request, send) => {
    const answer = () => ({ status: 200, text: `${state}\n`, warnings: [] });
    if (request.path.endsWith("/attach")) {
      state = "verified";
      return answer();
    }
    const response = await send();
    const [, evicted] = /pods\/([^/]+)\/eviction/.exec(request.path) ?? [];
    if (evicted && response.status < 300) {
      const [path, ended] = [
        `/api/v1/namespaces/${namespace}/pods/${evicted}/status`,
        { status: { phase: "Succeeded" } },
      ];
      await kube.request("PATCH", path, ended, "application/merge-patch+json");
    }
    // The API server still decides whether the log may be read.
    return request.path.includes("/log?") && response.status !== 403 ? answer() : response;
  };
}

function moving(command: "preview" | "up") {
  return async (): Promise<Scene> => {
    const [set, className] = [await ForeignSet.prepare({ replicas: 1 }), await createFolderClass()];
    const { namespace } = set;
    await set.apply(set.manifest({ data: "1Gi" }));
    const program = set.program(undefined, { storageClassName: { data: className }, allowVolumeMigration: true });
    const managers = async () => (await set.claims())[0].metadata.managedFields.map(({ manager }) => manager);
    const before = new Set(await managers());
    let stack: Driver;
    return {
      namespace,
      async run(env) {
        stack = relayed(new Driver({ env }), { relay: playingTheNode(namespace) });
        return accountOf(await stack[command](program, { mayFail: true }));
      },
      async verify() {
        if (command === "preview") return;
        await eventually(async () =>
          expect((await set.claims()).map(({ spec }) => spec.storageClassName)).toEqual([className]),
        );
        expect(new Set(await managers())).toEqual(before);
        await set.settled();
        await expectEmptyPlan(stack);
      },
      cleanUp: () => kube.delete("Namespace", namespace),
    };
  };
}

export const MOVE_JOBS: Job[] = [
  {
    role: "move-volumes",
    name: "a move",
    beside: ["statefulset-volumes", "volumes", "patch-volumes"],
    prepare: moving("up"),
    isHarmless: true,
    needs: denied({
      persistentvolumeclaims: "create delete",
      pods: "create patch delete",
      "pods/log": "get",
      "pods/attach": "get create",
      "pods/eviction": "create",
      poddisruptionbudgets: "list",
    }),
  },
  {
    role: "preview",
    name: "a move",
    prepare: moving("preview"),
    isHarmless: true,
    needs: denied({ poddisruptionbudgets: "list" }),
  },
];
