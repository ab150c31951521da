import { once } from "node:events";
import { createServer } from "node:https";
import { json } from "node:stream/consumers";
import { eventually, kube, sandbox, unique } from "./cluster";
import { PROVISIONER } from "./storage-class";

/** Gets the admission request. Returns a reason to refuse it, a JSON patch, or nothing to let it pass. */
export type Admission = (request: any) => string | object[] | undefined;

/**
 * A real admission webhook on loopback, for the StorageClasses that carry its `labels` and no others. `resources`
 * names further kinds by their plurals.
 */
export async function startWebhook(resources: string[] = []) {
  const name = unique("webhook");
  const probe = { metadata: { name, labels: { webhook: name } }, provisioner: PROVISIONER };
  const sendProbe = () => kube.request("POST", "/apis/storage.k8s.io/v1/storageclasses?dryRun=All", probe);
  const webhook = {
    labels: probe.metadata.labels,
    admit: (() => "not ready") as Admission,
    async stop() {
      // The API server goes by a cache, and fails a request whose webhook does not answer.
      webhook.admit = (request) => (request.name === name ? "still there" : undefined);
      await kube.delete("MutatingWebhookConfiguration", name);
      await eventually(sendProbe);
      server.close().closeAllConnections();
    },
  };
  const server = createServer(sandbox.serving, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = (await json(incoming)) as any;
    const verdict = webhook.admit(request);
    const response = {
      uid: request.uid,
      allowed: typeof verdict !== "string",
      ...(typeof verdict === "string" && { status: { code: 403, message: verdict } }),
      ...(Array.isArray(verdict) && { patchType: "JSONPatch", patch: btoa(JSON.stringify(verdict)) }),
    };
    outgoing.setHeader("content-type", "application/json").end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  await kube.create("MutatingWebhookConfiguration", {
    metadata: { name },
    webhooks: [
      {
        name: "policy.example.com",
        clientConfig: { url: `https://127.0.0.1:${(server.address() as any).port}`, caBundle: btoa(sandbox.ca.cert) },
        objectSelector: { matchLabels: webhook.labels },
        rules: [
          { apiGroups: ["*"], apiVersions: ["*"], resources: ["storageclasses", ...resources], operations: ["*"] },
        ],
        admissionReviewVersions: ["v1"],
        sideEffects: "None",
      },
    ],
  });
  await eventually(() => expect(sendProbe()).rejects.toThrow("not ready"));
  webhook.admit = () => undefined;
  return webhook;
}
