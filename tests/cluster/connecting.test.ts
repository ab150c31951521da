import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { basename, delimiter, join } from "node:path";
import { stringify } from "yaml";
import { FaultProxy, statusAnswer } from "../../dev/proxy";
import { createAuthority, issueClientCertificate } from "../../dev/sandbox/certificates";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { Api } from "../../provider/kube/api";
import { Connection } from "../../provider/kube/connection";
import { STORAGE_CLASSES } from "../../provider/kube/objects";
import { createUser, grant, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { unknown } from "../support/description";
import { Driver } from "../support/driver";
import { failure, step } from "../support/lifecycle";
import { expectLive, storageClass, uidOf } from "../support/storage-class";

// A pod's credentials lie at a fixed path that a test cannot write to, so reads of it go to a folder in the sandbox.
jest.mock("node:fs", () => {
  const fs = jest.requireActual("node:fs");
  const moved = (path) =>
    typeof path === "string"
      ? path.replace("/var/run/secrets/kubernetes.io/serviceaccount", process.env.POD_FOLDER ?? "")
      : path;
  return {
    ...fs,
    existsSync: (path) => fs.existsSync(moved(path)),
    readFileSync: (path, ...rest) => fs.readFileSync(moved(path), ...rest),
  };
});

const RULES = [
  { apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["get", "list", "create", "patch", "delete"] },
  { apiGroups: [""], resources: ["persistentvolumeclaims"], verbs: ["list"] },
];
const admin = kubeconfigFor(sandbox, { token: sandbox.token });
const badToken = kubeconfigFor(sandbox, { token: "expired" }, "locked-out");
let name: string;
const program = (cluster?: unknown, args: any = {}) => ({ sc: storageClass({ metadata: { name }, cluster, ...args }) });

beforeEach(() => {
  name = unique("class");
  jest.restoreAllMocks();
});

async function expectConnects(cluster: unknown, env = {}) {
  const stack = new Driver({ env: { KUBECONFIG: scratchFile(badToken), ...env } });
  await step(stack, program(cluster), { sc: "create" }, () => expectLive(kube, name));
  await stack.destroy();
  expect(await uidOf(kube, name)).toBeUndefined();
}

function folder(files: Record<string, string>) {
  const dir = join(sandbox.dir, unique("folder"));
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(join(dir, path, ".."), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** Makes any request fail before it is sent. */
function forbidRequests() {
  const refuse = () => {
    throw new Error("A request was made.");
  };
  return [
    jest.spyOn(http, "request").mockImplementation(refuse),
    jest.spyOn(https, "request").mockImplementation(refuse),
  ];
}

describe("finding the cluster", () => {
  test.each([
    ["a path", () => sandbox.kubeconfig],
    ["YAML text", () => stringify(admin)],
    ["JSON text", () => JSON.stringify(admin)],
    ["an object", () => admin],
  ])("cluster.kubeconfig as %s wins over KUBECONFIG", (_form, kubeconfig) =>
    expectConnects({ kubeconfig: kubeconfig() }),
  );

  test("cluster.context picks a context from KUBECONFIG", () =>
    expectConnects(
      { context: "sandbox" },
      { KUBECONFIG: [scratchFile(badToken), sandbox.kubeconfig].join(delimiter) },
    ));

  test("the stack's kubernetes:cluster takes the place of the context's cluster, and keeps its user", async () => {
    const proxy = await FaultProxy.start(sandbox);
    try {
      const [other] = kubeconfigFor({ ...sandbox, server: proxy.server }, {}, "other").clusters;
      const kubeconfig = { ...admin, clusters: [...admin.clusters, other] };
      const connection = await Connection.open({ kubeconfig, cluster: "other" }, {});
      expect(await new Api(connection).get(STORAGE_CLASSES, { name })).toBeUndefined();
      expect(proxy.requests.map(({ status }) => status)).toEqual([404]);
      await expect(Connection.open({ kubeconfig, cluster: "othre" }, {})).rejects.toThrow(
        'has no cluster "othre". Set kubernetes:cluster to "sandbox" or "other".',
      );
    } finally {
      await proxy.stop();
    }
  });

  test("the namespace is the context's, or in a pod the pod's own", async () => {
    const namespaceOf = async (choice, env = {}) => (await Connection.open(choice, env)).namespace;
    const contexts = [{ name: "sandbox", context: { ...admin.contexts[0].context, namespace: "team" } }];
    expect(await namespaceOf({ kubeconfig: admin })).toBeUndefined();
    expect(await namespaceOf({ kubeconfig: { ...admin, contexts } })).toBe("team");
    process.env.POD_FOLDER = folder({ token: "token", "ca.crt": sandbox.ca.cert, namespace: "operators\n" });
    const env = { HOME: sandbox.dir, KUBERNETES_SERVICE_HOST: "127.0.0.1", KUBERNETES_SERVICE_PORT: "1" };
    expect(await namespaceOf({}, env)).toBe("operators");
    expect(await namespaceOf({}, { ...env, POD_NAMESPACE: "chosen" })).toBe("chosen");
  });

  test("several KUBECONFIG files merge, the first to name something wins, and missing ones are skipped", () => {
    const { users, ...rest } = admin;
    const shadowed = { ...kubeconfigFor(sandbox, { token: "expired" }), "current-context": "other" };
    const files = [join(sandbox.dir, "missing"), scratchFile(rest), scratchFile({ users }), scratchFile(shadowed)];
    return expectConnects(undefined, { KUBECONFIG: files.join(delimiter) });
  });

  test("the home kubeconfig is used without KUBECONFIG, and for a path with ~", async () => {
    const HOME = folder({ ".kube/config": stringify(admin) });
    await expectConnects(undefined, { HOME, KUBECONFIG: undefined });
    await expectConnects({ kubeconfig: "~/.kube/config" }, { HOME });
  });

  test("in a pod, its service account is used, unless there is a kubeconfig", async () => {
    process.env.POD_FOLDER = folder({ token: (await createUser(RULES)).token, "ca.crt": sandbox.ca.cert });
    const { hostname, port } = new URL(sandbox.server);
    const env = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port, KUBECONFIG: undefined };
    await expectConnects(undefined, env);
    const HOME = folder({ ".kube/config": stringify(badToken) });
    expect(await failure(new Driver({ env: { ...env, HOME } }), "preview", program())).toMatch("401");
  });

  test.each([
    ["there is none", () => undefined, { KUBECONFIG: undefined }, /No kubeconfig was found.*cluster\.kubeconfig/],
    [
      "KUBECONFIG names a missing file",
      () => undefined,
      { KUBECONFIG: join(sandbox.dir, "missing") },
      /KUBECONFIG names/,
    ],
    ["its path is wrong", () => ({ kubeconfig: join(sandbox.dir, "missing") }), {}, /missing" does not exist/],
    ["it is empty", () => ({ kubeconfig: scratchFile("") }), {}, /no current context/],
    ["it is not YAML", () => ({ kubeconfig: "token: [hunter2\nusers: }" }), {}, /not valid YAML at line/],
    ["it is in base64", () => ({ kubeconfig: btoa(stringify(admin)) }), {}, /^The kubeconfig file does not exist/],
    ["the context is misspelt", () => ({ context: "sandbax" }), {}, /no context "sandbax".*"sandbox"/],
    [
      "it has no server",
      () => ({ kubeconfig: { ...admin, clusters: [{ name: "sandbox", cluster: {} }] } }),
      {},
      /no server URL/,
    ],
    [
      "it lacks the cluster",
      () => ({ kubeconfig: { ...admin, clusters: [{ ...admin.clusters[0], name: "Sandbox" }] } }),
      {},
      /no cluster "sandbox"\. Set the context's cluster to "Sandbox"/,
    ],
    ["it lacks the user", () => ({ kubeconfig: { ...admin, users: [] } }), {}, /names a user that it lacks/],
  ])("no address is tried when the kubeconfig is unusable: %s", async (_why, cluster, env, message) => {
    const spies = forbidRequests();
    const errors = await failure(new Driver({ env }), "preview", program(cluster()));
    expect(errors).toMatch(message);
    expect(errors).not.toMatch("hunter2");
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });

  test("an empty cluster.kubeconfig is refused, and does not mean the ambient cluster", async () => {
    expect(await failure(new Driver(), "up", program({ kubeconfig: "" }))).toMatch(/^cluster\.kubeconfig: /);
  });

  test("an unknown cluster makes no request and plans no replace", async () => {
    const stack = new Driver();
    await stack.up(program());
    const spies = forbidRequests();
    const late = { kubeconfig: unknown(admin) };
    expect((await new Driver().preview(program(late))).changes).toEqual({ sc: "create" });
    expect((await stack.preview(program(late))).changes).toEqual({ sc: "update" });
    for (const spy of spies) expect(spy).not.toHaveBeenCalled();
  });
});

describe("logging in", () => {
  function execPlugin(body: string, exec: object = {}) {
    const script = scratchFile(`#!/bin/sh\n${body}\n`);
    chmodSync(script, 0o755);
    const user = { exec: { apiVersion: "client.authentication.k8s.io/v1", command: `./${basename(script)}`, ...exec } };
    return { kubeconfig: scratchFile(kubeconfigFor(sandbox, user)) };
  }
  const credential = (status: object) => ({
    apiVersion: "client.authentication.k8s.io/v1",
    kind: "ExecCredential",
    status,
  });

  async function certifiedUser() {
    const user = unique("user");
    await grant({ kind: "User", name: user }, RULES);
    return issueClientCertificate(sandbox.ca, user);
  }

  test("with a client certificate, inline or in files beside the kubeconfig", async () => {
    const { cert, key } = await certifiedUser();
    await expectConnects({
      kubeconfig: kubeconfigFor(sandbox, { "client-certificate-data": btoa(cert), "client-key-data": btoa(key) }),
    });
    const config = {
      ...kubeconfigFor(sandbox, { "client-certificate": "tls.crt", "client-key": "tls.key" }),
      clusters: [{ name: "sandbox", cluster: { server: sandbox.server, "certificate-authority": "ca.crt" } }],
    };
    const dir = folder({ config: stringify(config), "tls.crt": cert, "tls.key": key, "ca.crt": sandbox.ca.cert });
    await expectConnects({ kubeconfig: join(dir, "config") });
  });

  test("with an exec plugin that gives a certificate", async () => {
    const { cert, key } = await certifiedUser();
    const file = scratchFile(credential({ clientCertificateData: cert, clientKeyData: key }));
    await expectConnects(execPlugin('cat "$1"', { args: [file] }));
  });

  test("with an exec plugin that gives a token: it gets its environment, and runs once for many classes", async () => {
    const env = [
      { name: "ANSWER", value: scratchFile(credential({ token: sandbox.token })) },
      { name: "CALLS", value: scratchFile("") },
    ];
    const cluster = execPlugin('echo "$KUBERNETES_EXEC_INFO" >> "$CALLS"; cat "$ANSWER"', { env });
    await new Driver().up({ ...program(cluster), [unique("class")]: storageClass({ cluster }) });
    await expectLive(kube, name);
    expect(JSON.parse(readFileSync(env[1].value, "utf8"))).toMatchObject({ kind: "ExecCredential" });
  });

  test.each([
    ["fails", "echo 'session expired' >&2; exit 1", {}, /plugin failed: session expired/],
    ["fails silently", "exit 3", {}, /plugin failed: \w/],
    ["prints a bare token", "echo hunter2", {}, /printed no ExecCredential/],
    ["prints other JSON", `echo '{"accessToken":"hunter2"}'`, {}, /printed no ExecCredential/],
    ["gives nothing", `echo '{"status":{}}'`, {}, /neither a token nor a client certificate/],
    ["gives only a key", `echo '{"status":{"clientKeyData":"hunter2"}}'`, {}, /only one of a client certificate/],
    [
      "gives a broken key",
      `echo '{"status":{"clientKeyData":"hunter2","clientCertificateData":"x"}}'`,
      {},
      /cannot be used/,
    ],
    [
      "is not installed",
      "",
      { command: "./no-such-plugin", installHint: "Install it first" },
      /no-such-plugin.*Install it first/,
    ],
  ])("an exec plugin that %s is a clear error", async (_how, body, exec, message) => {
    const errors = await failure(new Driver(), "preview", program(execPlugin(body, exec)));
    expect(errors).toMatch(message);
    expect(errors).not.toMatch("hunter2");
  });

  test("as another user, when the kubeconfig says so", async () => {
    const kubeconfig = kubeconfigFor(sandbox, { token: sandbox.token, as: "nobody" });
    expect(await failure(new Driver(), "up", program({ kubeconfig }))).toMatch("lack the permission");
  });

  test("never to a server that the kubeconfig's CA did not sign", async () => {
    const kubeconfig = kubeconfigFor({ ...sandbox, ca: await createAuthority() }, { token: sandbox.token });
    expect(await failure(new Driver(), "up", program({ kubeconfig }))).toMatch(/Cannot reach the cluster.*certificate/);
  });

  describe("after the token was rotated", () => {
    let proxy: FaultProxy;
    let users: { token: string }[];
    beforeAll(async () => {
      proxy = await FaultProxy.start(sandbox);
      users = [await createUser(RULES), { token: sandbox.token }];
    });
    afterAll(() => proxy.stop());
    beforeEach(() => proxy.reset());

    const configOf = (user: object) => kubeconfigFor({ ...sandbox, server: proxy.server }, user);
    // The API server remembers a good token for ten seconds, so the proxy does the revoking.
    const revoke = () => {
      proxy.intercept = ({ headers }) =>
        headers.authorization?.endsWith(users[0].token) ? statusAnswer(401, "Unauthorized") : undefined;
    };

    test.each([
      ["a kubeconfig file", (file: string) => file, configOf],
      ["a token file", (tokenFile: string) => configOf({ tokenFile }), ({ token }) => `${token}\n`],
      ["an exec plugin", (file: string) => configOf({ exec: { command: "cat", args: [file] } }), credential],
    ])("destroy reads %s anew", async (_source, kubeconfig, content) => {
      const file = scratchFile(content(users[0]));
      const stack = new Driver();
      await stack.up(program({ kubeconfig: kubeconfig(file) }));
      revoke();
      scratchFile(content(users[1]), basename(file));
      await stack.destroy();
      expect(await uidOf(kube, name)).toBeUndefined();
    });

    test("kubeconfig text needs an up first, as the error says, and that replaces nothing", async () => {
      const stack = new Driver();
      const [before, after] = users.map(({ token }) => program({ kubeconfig: stringify(configOf({ token })) }));
      await stack.up(before);
      const uid = await uidOf(kube, name);
      revoke();
      const errors = (await stack.destroy({ mayFail: true })).errors();
      expect(errors).toMatch(/run `pulumi up` with the new kubeconfig first/);
      expect(errors).not.toContain(users[0].token);

      await step(stack, after, { sc: "update" }, async () => expect(await uidOf(kube, name)).toBe(uid));
      await stack.destroy();
      expect(await uidOf(kube, name)).toBeUndefined();
    });
  });
});
