import { type Deletion, passGate } from "../../provider/core/gate";
import { deleting, firstOf } from "../../provider/core/step";
import { Api } from "../../provider/kube/api";
import { CLAIMS, PODS, VOLUMES } from "../../provider/kube/objects";
import { Loop } from "../../provider/pulumi/host/loop";
import { ModelCluster } from "../model/cluster";
import { goalOf } from "../support/situations";

const UNLISTED = /was not deleted, because the plan does not list it/;
const KEPT = /was not deleted, because its storage would go with it/;
const PASSES = /^passes$/;

const LISTED = { name: "data", uid: "1", withStorage: false };
const DELETING = { verb: "delete", type: CLAIMS, live: { metadata: { name: "data", uid: "1" } } };

test.each<[string, Deletion[], object, "disk goes" | "disk stays", RegExp]>([
  ["a claim that is not listed", [], {}, "disk stays", UNLISTED],
  ["a claim with another name", [{ ...LISTED, name: "other" }], {}, "disk stays", UNLISTED],
  ["a claim with another UID", [{ ...LISTED, uid: "2", withStorage: true }], {}, "disk stays", UNLISTED],
  ["a listed claim", [{ ...LISTED, uid: "2" }, LISTED], {}, "disk stays", PASSES],
  ["a claim that was yet to be made", [{ ...LISTED, uid: undefined }], {}, "disk stays", PASSES],
  ["a claim beside one that was yet to be made", [{ name: "other", withStorage: true }], {}, "disk stays", UNLISTED],
  ["a claim whose disk is to stay but would go", [LISTED], {}, "disk goes", KEPT],
  ["a claim that is listed with its disk", [{ ...LISTED, withStorage: true }], {}, "disk goes", PASSES],
  ["a volume that is not listed", [], { type: VOLUMES }, "disk stays", UNLISTED],
  ["a swap of a claim that is not listed", [], { verb: "swap" }, "disk stays", UNLISTED],
  ["a patch of a claim", [], { verb: "patch" }, "disk goes", PASSES],
  ["a pod", [], { type: PODS }, "disk goes", PASSES],
])("the gate, given %s", async (_what, deletes, write, disk, expected) => {
  const passing = passGate(deletes, { ...DELETING, ...write } as any, async () => disk === "disk goes");
  expect(await passing.then(() => "passes", String)).toMatch(expected);
});

test("the gate stays shut if the cluster does not say what becomes of the disk", async () => {
  await expect(passGate([LISTED], DELETING as any, () => Promise.reject(new Error("forbidden")))).rejects.toThrow();
});

const listing = (uid: string) => [{ name: "data", uid, withStorage: true }];
const fails = () => ({ action: "fail", reason: "it failed" });

// The definition deletes the claim, whatever its plan has listed.
test.each<[string, (uid: string) => Deletion[] | undefined, "next" | "removes" | "cleanUp", RegExp]>([
  ["deletes a listed claim", listing, "next", PASSES],
  ["refuses a claim if the plan has no list", () => undefined, "next", UNLISTED],
  ["refuses a claim of the same name with another UID", () => listing("earlier"), "next", UNLISTED],
  ["refuses an unlisted claim in its last step", () => [], "removes", UNLISTED],
  ["refuses an unlisted claim in its clean-up", () => [], "cleanUp", /it failed/],
])("the loop %s", async (_what, deletes, place, expected) => {
  const { server, clock, transport } = new ModelCluster("model");
  const target = { name: "data", namespace: "default" };
  server.create("Namespace", { metadata: { name: target.namespace } });
  const spec = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  server.create(CLAIMS.kind, { metadata: target, spec });
  const send = jest.spyOn(transport, "send");
  const deadline = clock.now() + 60_000;
  const api = new Api(transport, { deadline, clock, hidden: [], onWarning() {} });

  const writes = (claim) => (claim ? deleting(CLAIMS, claim) : []);
  const steps = {
    next: { next: (_goal, claim) => firstOf(writes(claim)) ?? { action: "done" } },
    removes: { next: (_goal, claim) => ({ action: "done", removes: writes(claim) }) },
    cleanUp: { next: fails, cleanUp: (_goal, claim) => writes(claim) },
  };
  const definition = {
    primaryType: CLAIMS,
    observe: () => api.get(CLAIMS, target),
    observeSurroundings: async () => undefined,
    plan: (_goal, claim) => ({ findings: [], deletes: deletes(claim.metadata.uid) }),
    primary: (claim) => claim,
    objects: () => [],
    ...steps[place],
  };
  const live = await definition.observe();
  const operation: any = { definition, goal: goalOf(), live, cluster: { api }, api, clock, deadline, noteWrite() {} };

  expect(await new Loop(operation).run().then(() => "passes", String)).toMatch(expected);
  const sent = send.mock.calls.filter(([{ method }]) => method === "DELETE");
  expect(sent).toHaveLength(expected === PASSES ? 1 : 0);
});
