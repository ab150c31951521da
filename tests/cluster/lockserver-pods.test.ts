import { kube } from "../support/cluster";
import { failure, step } from "../support/lifecycle";
import { scenario } from "../support/lockserver";

const single = { replicas: 1 };
const restricted = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };

scenario("what production pods need reaches the pod, and leaves it when removed", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  await kube.create("ServiceAccount", { metadata: { name: "etcd", namespace: lockserver.namespace } });
  const helper = { image: "busybox", securityContext: restricted, resources: { limits: { memory: "0.5Gi" } } };
  const settings = {
    serviceAccountName: "etcd",
    podSecurityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
    securityContext: restricted,
    topologySpreadConstraints: [{ maxSkew: 1, topologyKey: "rack", whenUnsatisfiable: "ScheduleAnyway" }],
    initContainers: [{ name: "prepare", ...helper }],
    sidecarContainers: [{ name: "ship", ...helper, ports: [{ containerPort: 9000 }] }],
    extraVolumes: [{ name: "scratch", emptyDir: { sizeLimit: "1024Mi" } }],
    extraVolumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
    metricsPort: 2381,
  };
  await stack.up(program());
  const { template } = (await lockserver.statefulSet()).spec;

  await step(stack, program(settings), { topo: "update" }, async () => {
    const [{ spec, status }] = await lockserver.pods();
    expect(spec.securityContext).toEqual(settings.podSecurityContext);
    expect(spec.containers[0].securityContext).toEqual(restricted);
    expect(spec).toMatchObject({
      serviceAccountName: "etcd",
      topologySpreadConstraints: settings.topologySpreadConstraints,
      initContainers: [{ name: "kube-storage-hold" }, { name: "prepare" }],
      containers: [
        { name: "etcd", volumeMounts: expect.arrayContaining(settings.extraVolumeMounts) },
        { name: "ship" },
      ],
      volumes: expect.arrayContaining([{ name: "scratch", emptyDir: { sizeLimit: "1Gi" } }]),
    });
    expect(await (await fetch(`http://${status.podIP}:2381/metrics`)).text()).toContain("etcd_server_has_leader 1");
  });
  await step(stack, program(), { topo: "update" }, async () => {
    expect((await lockserver.statefulSet()).spec.template).toEqual(template);
  });
});

scenario("an empty security context leaves the choice to the platform", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  const labels = { "pod-security.kubernetes.io/enforce": null };
  await kube.patch("Namespace", lockserver.namespace, { metadata: { labels } });
  await stack.up(program());
  await step(stack, program({ podSecurityContext: {}, securityContext: {} }), { topo: "update" }, async () => {
    const [{ spec }] = await lockserver.pods();
    expect([spec.securityContext, spec.containers[0].securityContext]).toEqual([{}, {}]);
  });
});

scenario("annotations and the network policy change without a restart", single, async (scene) => {
  const { lockserver, stack, program } = scene;
  const path = `/apis/networking.k8s.io/v1/namespaces/${lockserver.namespace}/networkpolicies`;
  const policies = async () => (await kube.request<any>("GET", path)).items;
  const annotated = async () => {
    const objects = [
      await lockserver.service("client"),
      await lockserver.service("peer"),
      ...(await lockserver.claims()),
    ];
    return objects.map(({ metadata }) => metadata.annotations["example.com/on"]);
  };
  const on = (value: string) => ({ "example.com/on": value });
  const allowedClients = [{ namespaceSelector: { matchLabels: { team: "vitess" } } }];
  const settings = {
    clientService: { annotations: on("client") },
    peerService: { annotations: on("peer") },
    claimAnnotations: on("claim"),
    createNetworkPolicy: true,
  };
  await stack.up(program());
  const before = await lockserver.identity();

  await step(stack, program(settings), { topo: "update" }, async () => {
    expect(await annotated()).toEqual(["client", "peer", "claim"]);
    const [{ spec }] = await policies();
    expect(spec.ingress).toEqual([
      { ports: [{ port: 2379, protocol: "TCP" }], from: [{ podSelector: {} }] },
      { ports: [{ port: 2380, protocol: "TCP" }], from: [{ podSelector: spec.podSelector }] },
    ]);
  });
  await step(stack, program({ ...settings, allowedClients }), { topo: "update" }, async () => {
    expect((await policies())[0].spec.ingress[0].from).toEqual(allowedClients);
  });
  await step(stack, program(), { topo: "update" }, async () => {
    expect([await annotated(), await policies()]).toEqual([[undefined, undefined, undefined], []]);
  });
  expect(await lockserver.identity()).toEqual(before);

  await stack.up(program(settings));
  await stack.destroy();
  expect(await policies()).toEqual([]);
});

scenario("settings that clash are refused, and missing requests get a warning", single, async ({ stack, program }) => {
  const faults: [object, RegExp][] = [
    [{ sidecarContainers: [{ name: "etcd", image: "busybox" }] }, /sidecarContainers\[0\].name: must not be "etcd"/],
    [{ extraVolumeMounts: [{ name: "data", mountPath: "/var/lib/etcd" }] }, /mountPath: must not be/],
    [{ metricsPort: 2379 }, /metricsPort: must be a free port/],
    [{ allowedClients: [{ podSelector: {} }] }, /Set createNetworkPolicy: true/],
    [{ createNetworkPolicy: true, allowedClients: [] }, /allowedClients: .*lets everybody in/],
  ];
  for (const [settings, message] of faults) {
    expect(await failure(stack, "preview", program({ ...settings }))).toMatch(message);
  }
  expect((await stack.preview(program())).warnings()).toBe("");
  expect((await stack.preview(program({ resources: undefined }))).warnings()).toMatch("has no resource requests");
});
