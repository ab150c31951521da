import { normalise } from "../../provider/core/normalise";
import { definitionOf } from "../../provider/resources";
import { ModelLockserver } from "../model/lockserver";
import { cli, declaredIn } from "../support/cli";
import { edited, itemsOf, modelOf, previewWith, real, report, stepOf } from "../support/previews";

const ETCD_LOCKSERVER = definitionOf("EtcdLockserver").table;
const VITESS_LOCKSERVER = definitionOf("VitessLockserver").table;

const claims = (storage: string, more = {}) => ({
  dataVolumeClaimTemplate: { resources: { requests: { storage } }, ...more },
});

test.each([
  [{ replicas: 2 }, "must be 1, 3, 5 or 7. Two members tolerate no more failures than one.", ETCD_LOCKSERVER],
  [{ replicas: "4" }, "must be 1, 3, 5 or 7. Four members tolerate no more failures than three.", ETCD_LOCKSERVER],
  [{ replicas: 0 }, "must be 1, 3, 5 or 7.", ETCD_LOCKSERVER],
  [{ localMemberIndex: 4 }, "must be 1, 2 or 3.", VITESS_LOCKSERVER],
  [{ adopt: "tru" }, 'must be true, false or "force".', ETCD_LOCKSERVER],
  [{ adopt: "forse" }, 'must be true, false or "force". Did you mean "force"?', ETCD_LOCKSERVER],
])("only a word gets a spelling hint: %j", (args, message, table) => {
  const { faults } = normalise(table, { metadata: { name: "topo" }, ...claims("1Gi"), ...args });
  expect(faults).toEqual([{ path: Object.keys(args)[0], message }]);
});

describe("the report gives the consequence of the change at hand", () => {
  const base = { replicas: 3, volumeRetention: "Retain", ...claims("10Gi") };
  const changing = (after: object, before = {}, op = "update") => {
    const step = edited(stepOf("etcd-edits", "grown"), {
      before: { ...base, ...before },
      after: { ...base, ...before, ...after },
    });
    return { ...step, op, detailedDiff: null, diffReasons: null };
  };
  const said = async (step: object) =>
    (await itemsOf(previewWith([step]), "grown"))[0].fields.flatMap(({ consequence }) => consequence ?? []);
  const env = { extraEnv: [{ name: "A", value: "b" }] };
  const DELETE = { volumeRetention: "Delete" };

  test.each<[string, object, string[]]>([
    ["a growth", changing(claims("20Gi")), ["Three claims grow, which cannot be undone. No member restarts."]],
    [
      "a growth beside a roll",
      changing({ ...claims("20Gi"), ...env }),
      ["Three claims grow, which cannot be undone.", "Members restart one at a time."],
    ],
    [
      "a growth beside fewer members",
      changing({ ...claims("20Gi"), replicas: 1 }),
      ["Two members leave, one at a time.", "One claim grows, which cannot be undone."],
    ],
    [
      "a move",
      changing({ ...claims("5Gi"), allowVolumeMigration: true }),
      ["A claim cannot shrink, so the data moves to new volumes."],
    ],
    [
      "a move to a larger volume of another class",
      changing({ ...claims("20Gi", { storageClassName: "slow" }), allowVolumeMigration: true }),
      ["The new volumes have 20Gi.", "A claim cannot change this, so the data moves to new volumes."],
    ],
    [
      "a discard, in which no member restarts",
      changing({ ...claims("5Gi"), ...env }, DELETE, "replace"),
      ["A claim cannot shrink, so its data is lost."],
    ],
    [
      "a rename, which leaves the old claims as they are",
      changing({ ...claims("5Gi"), metadata: { name: "other", namespace: "edits" } }, {}, "replace"),
      ["No data is copied: the new etcd starts empty, unless claims of its name have been kept."],
    ],
    [
      "a roll of one member",
      changing(env, { replicas: 1 }),
      ["Its only member restarts, and etcd does not serve meanwhile."],
    ],
    ["a Service less", changing({ createClientService: false }), ["Deletes the Service."]],
  ])("for %s", async (_what, step, expected) => {
    expect(await said(step)).toEqual(expected);
  });

  describe("and names the claims that a move replaces", () => {
    const move = { ...claims("5Gi"), allowVolumeMigration: true };
    const notesOf = async (step: any, facts: object) => {
      const { outputs } = step.oldState;
      const oldState = { ...step.oldState, outputs: { ...outputs, __state: { ...outputs.__state, ...facts } } };
      return (await itemsOf(previewWith([{ ...step, oldState }]), "grown"))[0].notes;
    };
    const all =
      "These claims are replaced, one member at a time: data-grown-0, data-grown-1 and data-grown-2. That is no data loss, because the other members hold the data meanwhile.";

    test("of three members", async () => {
      expect(await notesOf(changing(move), {})).toEqual([`${all} The old disks are kept.`]);
    });

    test("of one member, whose helper's claim does not exist yet", async () => {
      expect(await notesOf(changing(move, { replicas: 1 }), { claims: { "data-grown-0": "uid" } })).toEqual([
        "The claim data-grown-0 is replaced. That is no data loss, because a temporary second member holds the data meanwhile, on the claim data-grown-1. The old disks are kept.",
      ]);
    });

    test("when it is undone halfway, without promising that all of them go", async () => {
      expect(await notesOf(changing({}), { moving: true })).toEqual([
        `${all} A claim that already is as the program asks stays. The old disks are kept.`,
      ]);
    });
  });

  test("and does not call TLS that is turned off unset, which would keep it", async () => {
    const [{ fields }] = await itemsOf(previewWith([changing({ tls: undefined }, { tls: {} })]), "grown");
    expect(fields).toMatchObject([{ path: "tls", before: {}, after: false }]);
  });

  test("unless that would show a hidden value", async () => {
    const step = changing(claims("20Gi"));
    const hidden = { ...step, newState: { ...step.newState, hideDiff: ["dataVolumeClaimTemplate"] } };
    const { stdout } = await report(previewWith([hidden]));
    expect(stdout).toContain("a hidden value changes");
    expect(stdout).not.toMatch(/[12]0Gi/);
  });
});

describe("a wait", () => {
  const UNKNOWN_FLAG = "flag provided but not defined: -nope\nUsage:\n\n  etcd [flags]\n";
  const WAITED = "was not ready in time";

  /** An update that finds the last member crashing with this log. */
  async function updateAfter(message: string, settings = {}, change = (_topo: ModelLockserver) => {}) {
    const topo = await ModelLockserver.create(settings);
    topo.cluster.isPaused = true;
    const lastState = { terminated: { exitCode: 2, message } };
    const state = { waiting: { reason: "CrashLoopBackOff" } };
    topo.edit("Pod", "topo-2", {
      status: { conditions: null, containerStatuses: [{ name: "etcd", state, lastState }] },
    });
    change(topo);
    const start = topo.server.now;
    const result = await topo.update(settings);
    return { errors: result.errors(), output: result.output, waitedMs: topo.server.now - start };
  }

  test.each([
    [UNKNOWN_FLAG, "flag provided but not defined: -nope"],
    ['{"level":"warn","msg":"failed to verify flags","error":"too short"}', "failed to verify flags: too short"],
  ])("fails at once, in etcd's words, on settings that etcd rejects: %j", async (log, words) => {
    const errors = expect.stringContaining(`topo-2 rejects its settings, and says: ${words}\n`);
    expect(await updateAfter(log)).toMatchObject({ errors, waitedMs: 0 });
  });

  test.each([
    "cannot fetch cluster info from peer urls: could not retrieve cluster information from the given URLs",
    "failed to resolve http://topo-2.topo-peer:2380 to match --initial-cluster",
  ])("goes on through a crash that can pass: %s", async (log) => {
    expect((await updateAfter(log)).errors).toMatch(WAITED);
  });

  test("takes a sealed member's exit for a lost volume, and not for a bad setting", async () => {
    const { errors } = await updateAfter("couldn't find local name in the initial cluster");
    expect(errors).toMatch(/topo-2 lost its volume/);
  });

  test("goes on while the pod is about to be replaced, or its ConfigMap may have been mended", async () => {
    const unseen = (topo: ModelLockserver) => {
      const generation = topo.get("StatefulSet", "topo").metadata.generation + 1;
      topo.edit("StatefulSet", "topo", { metadata: { generation } });
    };
    expect((await updateAfter(UNKNOWN_FLAG, {}, unseen)).errors).toMatch(WAITED);
    const outdated = (topo: ModelLockserver) =>
      topo.edit("Pod", "topo-2", { metadata: { labels: { "controller-revision-hash": "old" } } });
    expect((await updateAfter(UNKNOWN_FLAG, {}, outdated)).output).toMatch(/: restarting topo-2$/m);
    const extraEnv = [{ name: "ETCD_SNAPSHOT_COUNT", valueFrom: { configMapKeyRef: { name: "a", key: "b" } } }];
    const log = 'invalid value "x" for ETCD_SNAPSHOT_COUNT: parse error';
    expect((await updateAfter(log, { extraEnv })).errors).toMatch(WAITED);
  });
});

describe("report", () => {
  const preview = JSON.stringify(real("etcd-edits"), null, 4);

  test.each(["Loading policy packs...\n", '[policy] {"checked": 3}\n{"level":"info"}\n', "no line end"])(
    "reads the preview that follows a policy pack's text: %j",
    async (text) => {
      const result = await report(text + preview, "--fail-on", "data-loss");
      expect(result).toMatchObject({ code: 3, stdout: (await report(preview)).stdout });
      expect(result.stderr).toMatch(/text before the JSON/);
    },
  );

  test.each([
    ["a second preview", `text\n${preview}\n${JSON.stringify(real("no-changes"))}`, /Keep only the preview/],
    ["text after it", `${preview}\nerror: denied`, /such as a policy pack.*Keep only the preview/],
    ["a cut", `text\n${preview.slice(0, -50)}`, /is cut off/],
  ])("names the cause and the cure for %s", async (_what, input, cause) => {
    expect(await report(input)).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  });

  test("makes a drift report of a refresh", async () => {
    const { code, stdout } = await report(real("refresh-only"), "--format=text", "--fail-on=none");
    expect([code, ...stdout.split("\n", 2)]).toEqual([0, "Drift for shop/test", "4 resources have drifted."]);
    expect(await modelOf(real("refresh-only"))).toMatchObject({ refreshOnly: true, resources: [] });
    expect(await modelOf(real("refresh"))).not.toHaveProperty("refreshOnly");
  });

  test("--fail-on drift stops at drift, and does not pass a preview that has not looked for any", async () => {
    const gate = (input: object) => report(input, "--fail-on", "drift");
    const steps = real("refresh-only").steps.filter(({ op }) => op === "refresh");
    expect((await gate(real("refresh-only"))).code).toBe(3);
    expect((await gate(real("refresh"))).code).toBe(3);
    expect(await gate({ steps, changeSummary: { same: 4 } })).toMatchObject({ code: 0, stderr: "" });
    expect(await gate(real("no-changes"))).toMatchObject({ code: 1, stdout: expect.stringMatching(/has no refresh/) });
  });
});

describe("import", () => {
  const object = (name: string, metadata = {}) => ({
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name, ...metadata },
    provisioner: "ebs.csi.aws.com",
    parameters: { type: "gp3" },
  });
  const yaml = "kind: StorageClass\nmetadata: {name: a}\nprovisioner: p\nparameters: {encrypted: true, pin: hunter2}\n";
  const fromState = (...resources: [string, object, string?][]) => {
    const entries = resources.map(([type, attributes, sensitive], i) => {
      const sensitive_attributes = sensitive ? [[{ type: "get_attr", value: sensitive }]] : [];
      return { mode: "managed", type, name: `r${i}`, instances: [{ attributes, sensitive_attributes }] };
    });
    return cli(["import", "-f", "-", "--state-only"], JSON.stringify({ version: 4, lineage: "x", resources: entries }));
  };

  test("reads a class from kubectl_manifest and kustomization_resource, without what is sensitive", async () => {
    const { code, stdout, stderr } = await fromState(
      ["kubectl_manifest", { yaml_body: `---\n${yaml}`, sensitive_fields: ["parameters.pin"] }, "yaml_body"],
      ["kustomization_resource", { manifest: JSON.stringify(object("b")) }],
      ["kustomization_resource", { manifest: JSON.stringify(object("c")) }, "manifest"],
      ["kubectl_manifest", { kind: "ConfigMap", yaml_body: "kind: ConfigMap\ndata: {a: StorageClass}" }],
      ["kubernetes_annotations", { kind: "StorageClass" }],
    );
    expect(Object.entries(declaredIn(stdout)).map(([name, { parameters }]) => [name, parameters])).toEqual([
      ["a", { encrypted: "true", pin: { secret: "aPin" } }],
      ["b", { type: "gp3" }],
      ["c", { type: { secret: "cType" } }],
    ]);
    expect(stderr).toContain("terraform state rm kubectl_manifest.r0\n  terraform state rm kustomization_resource.r1");
    expect([code, /hunter2|\.r[34]/.test(stdout + stderr)]).toEqual([0, false]);
  });

  test("names each resource that holds a class and cannot be read", async () => {
    const { code, stdout, stderr } = await fromState(
      ["kubectl_manifest", { kind: "StorageClass", name: "it's", yaml_body: `${yaml}: [` }],
      ["kustomization_resource", { id: "storage.k8s.io/StorageClass/_/b", manifest: null }],
      ["helm_release", { manifest: JSON.stringify({ a: object("c") }) }],
      ["kustomization_resource", { manifest: JSON.stringify(object("d")) }],
    );
    expect(stderr).toMatch(/error: kubectl_manifest.r0 holds the StorageClass "it's".* import 'it'\\''s'\n/);
    expect(stderr).toContain('error: kustomization_resource.r1 holds the StorageClass "b"');
    expect(stderr).toContain("warning: helm_release.r2 holds a StorageClass");
    expect(stderr).not.toMatch(/hunter2|state rm \S+r[012]/);
    expect([code, Object.keys(declaredIn(stdout))]).toEqual([1, ["d"]]);
  });

  test.each([
    { labels: { "app.kubernetes.io/managed-by": "EKS" } },
    { labels: { "eks.amazonaws.com/component": "storage" } },
    { managedFields: [{ manager: "eks" }] },
  ])("marks a class of EKS as the platform's: %j", async (metadata) => {
    const { stdout, stderr } = await cli(["import", "-f", "-"], JSON.stringify(object("ebs", metadata)));
    expect(declaredIn(stdout).ebs.options).toEqual({ retainOnDelete: true });
    expect(stderr).toMatch(/The platform also manages this class.*EKS/);
  });
});
