import * as pulumi from "@pulumi/pulumi";
import { ModelLockserver } from "../model/lockserver";

// The whole SDK takes seconds to load, so the example gets only the real class that it uses.
jest.mock("@pulumi/kubernetes", () => ({
  apiextensions: jest.requireActual("@pulumi/kubernetes/apiextensions/customResource"),
}));
jest.mock("pulumi-kube-storage", () => jest.requireActual("../../provider"), { virtual: true });

test("the monitoring example names the pods, the port, the Secrets and the CronJobs that its lockserver has", async () => {
  const inputs: Record<string, any> = {};
  const declared = new Promise<void>((resolve) =>
    pulumi.runtime.setMocks({
      newResource: ({ type, name, inputs: given }) => {
        inputs[type.split(":").at(-1)] = given;
        if (Object.keys(inputs).length === 3) resolve();
        return { id: name, state: given };
      },
      call: () => ({}),
    }),
  );
  pulumi.runtime.setAllConfig({ "project:namespace": "default" });
  await import("../../examples/monitoring");
  await declared;

  const { EtcdLockserver, PodMonitor, PrometheusRule } = inputs;
  const { metadata, replicas, metricsPort, defrag, backup } = EtcdLockserver;
  expect(EtcdLockserver.__context.faults).toEqual([]);
  const volumeClaimTemplate = { ...backup.volumeClaimTemplate, storageClassName: "fast" };
  const settings = { metadata, replicas, metricsPort, defrag, backup: { ...backup, volumeClaimTemplate } };
  const { server } = await ModelLockserver.create(settings);
  const namesOf = (objects: any[]) => objects.map(({ metadata }) => metadata.name).sort();

  const { selector, podMetricsEndpoints } = PodMonitor.spec;
  const selects = ({ metadata }: any) =>
    Object.entries(selector.matchLabels).every(([key, value]) => metadata.labels[key] === value);
  const hasPort = ({ spec }: any) => spec.containers[0].ports.some(({ name }) => name === podMetricsEndpoints[0].port);
  expect(namesOf(server.list("Pod").filter(selects).filter(hasPort))).toEqual(["global-0", "global-1", "global-2"]);
  expect(server.list("CronJob").filter(({ spec }) => selects(spec.jobTemplate.spec.template))).toEqual([]);

  const expressions = PrometheusRule.spec.groups[0].rules.map(({ expr }) => expr).join();
  const valuesOf = (matcher: string) => [...new Set(expressions.match(new RegExp(`(?<=\\b${matcher}")[^"]+`, "g")))];
  expect(valuesOf("job=")).toEqual([`${PodMonitor.metadata.namespace}/${PodMonitor.metadata.name}`]);
  expect(valuesOf("cronjob=")).toEqual(namesOf(server.list("CronJob")));
  // By default the exporter reads this key of this type.
  const readable = server.list("Secret").filter(({ type, data }) => type === "kubernetes.io/tls" && data["tls.crt"]);
  const watched = namesOf(readable).filter((name) => new RegExp(`^(${valuesOf("secret_name=~")})$`).test(name));
  expect([watched.length, watched]).toEqual([4, namesOf(server.list("Secret"))]);
});
