export interface Endpoint {
  server: string;
  ca: { cert: string };
}

/** A kubeconfig with one context. `user` is a kubeconfig user, such as `{ token }`. */
export function kubeconfigFor({ server, ca }: Endpoint, user: object, name = "sandbox") {
  const cluster = { server, "certificate-authority-data": Buffer.from(ca.cert).toString("base64") };
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}
