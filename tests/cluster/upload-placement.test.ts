// The pod of `upload` follows the members of the lockserver that is to read the file.
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { FaultProxy } from "../../dev/proxy";
import { cli } from "../support/cli";
import { sandbox, scratchFile } from "../support/cluster";
import { scenario } from "../support/lockserver";

const placed = {
  nodeSelector: { pool: "etcd" },
  tolerations: [{ key: "etcd", operator: "Exists" }],
  imagePullSecrets: [{ name: "mirror" }],
};
const podSecurityContext = { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } };
const settings = { replicas: 1, waitForReady: false, volumeRetention: "Delete" };

scenario(
  "an upload's pod is placed and secured as the members are",
  settings,
  async ({ lockserver, stack, program }) => {
    const input = scratchFile("");
    writeFileSync(input, Buffer.concat([Buffer.from("data"), createHash("sha256").update("data").digest()]));
    const proxy = await FaultProxy.start(sandbox);
    let pod: any;
    proxy.intercept = ({ method, path, body }) => {
      if (method !== "POST" || !path.includes("/pods")) return "forward";
      pod = JSON.parse(body);
      return { status: 422, body: "{}" };
    };
    const upload = (...flags: string[]) =>
      cli(["upload", `${lockserver.namespace}/saved`, "-i", input, ...flags], "", { KUBECONFIG: proxy.kubeconfig });
    try {
      const ours = program({ ...placed, podSecurityContext, extraLabels: { team: "data" } });
      await stack.up(ours);
      await upload();
      expect(pod.spec).toMatchObject(placed);
      expect(pod.spec.securityContext).toEqual(podSecurityContext);
      expect(pod.metadata.labels).toEqual({
        team: "data",
        "app.kubernetes.io/name": "etcd-snapshot-upload",
        "sidecar.istio.io/inject": "false",
        "kuma.io/sidecar-injection": "disabled",
      });

      await stack.up({
        ...ours,
        other: lockserver.declare({ metadata: { name: "other" }, nodeSelector: { pool: "other" } }),
      });
      expect((await upload()).stderr).toMatch('Give --like the one that is to restore the file: "other" or "topo"');
      expect((await upload("--like", "tpo")).stderr).toMatch('has no EtcdLockserver "tpo"');
      await upload("--like", "other", "--overrides", '{"spec":{"priorityClassName":"high"}}');
      expect(pod.spec).toMatchObject({ nodeSelector: { pool: "other" }, priorityClassName: "high" });
      const { stderr } = await cli(["upload", `${lockserver.namespace}/data-topo-0`, "-i", input], "", {
        KUBECONFIG: proxy.kubeconfig,
      });
      expect(stderr).toMatch('holds the data of a member of "topo"');
      for (const overrides of [
        "{pool: etcd}",
        '{"nodeSelector":{}}',
        '{"spec":{"containers":[]}}',
        '{"spec":{"volumes":[]}}',
      ])
        expect(await upload("--overrides", overrides)).toMatchObject({
          code: 64,
          stderr: expect.stringMatching("--overrides takes"),
        });
    } finally {
      await proxy.stop();
    }
  },
);
