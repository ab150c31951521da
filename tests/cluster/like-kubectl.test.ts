// Each test gives one kubeconfig and one environment to the provider's client and to kubectl, which is the judge.
import { execFile } from "node:child_process";
import dns from "node:dns";
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import tty from "node:tty";
import { generate } from "selfsigned";
import { stringify } from "yaml";
import { FaultProxy } from "../../dev/proxy";
import { createAuthority, issueClientCertificate, issueServingCertificate } from "../../dev/sandbox/certificates";
import { kubeconfigFor } from "../../dev/sandbox/kubeconfig";
import { Api } from "../../provider/kube/api";
import { Connection } from "../../provider/kube/connection";
import { STORAGE_CLASSES } from "../../provider/kube/objects";
import { eventually, grant, kube, sandbox, scratchFile, unique } from "../support/cluster";
import { type ForwardProxyOptions, startForwardProxy } from "../support/forward-proxy";
import { createClass } from "../support/storage-class";

const name = unique("class");
const PATH = `/apis/storage.k8s.io/v1/storageclasses/${name}`;
const { port } = new URL(sandbox.server);
const admin = { token: sandbox.token };
// Only this file's proxies and its stand-in for DNS know this name. kubectl gets it only together with a proxy.
const madeUp = { server: `https://cluster.invalid:${port}`, "tls-server-name": "localhost" };
const running: { stop(): Promise<void> }[] = [];
let lookup: jest.SpyInstance;

beforeAll(() => createClass(kube, name));
afterAll(() => kube.delete("StorageClass", name));
beforeEach(() => {
  const resolve = dns.lookup as any;
  lookup = jest.spyOn(dns, "lookup").mockImplementation((_host, ...rest) => resolve("127.0.0.1", ...rest));
  jest.spyOn(tty, "isatty").mockReturnValue(false);
});
afterEach(async () => {
  jest.restoreAllMocks();
  await Promise.all(running.splice(0).map((server) => server.stop()));
});

async function startProxy(options?: ForwardProxyOptions) {
  const proxy = await startForwardProxy(options);
  running.push(proxy);
  return proxy;
}

/** A gateway to the API server, which records requests and may serve with another certificate. */
async function startGateway(serving = sandbox.serving) {
  const gateway = await FaultProxy.start({ ...sandbox, serving });
  running.push(gateway);
  return gateway;
}

function kubeconfigWith(cluster: object, user: object = admin) {
  const config = kubeconfigFor(sandbox, user);
  Object.assign(config.clusters[0].cluster, cluster);
  return scratchFile(config);
}

const apiFor = async (kubeconfig: string, env = {}) => new Api(await Connection.open({ kubeconfig }, env));

/** Both clients give the name of the class that they read, or else their error. */
async function ours(kubeconfig: string, env = {}) {
  try {
    return (await (await apiFor(kubeconfig, env)).get(STORAGE_CLASSES, { name }))?.metadata.name;
  } catch (error: any) {
    return error.message;
  }
}

function kubectl(kubeconfig: string, env = {}) {
  return new Promise<string>((resolve) => {
    const options = { env: { PATH: process.env.PATH, HOME: sandbox.dir, ...env } };
    execFile(sandbox.tools.kubectl, ["--kubeconfig", kubeconfig, "get", "--raw", PATH], options, (error, out, said) =>
      resolve(error ? said : JSON.parse(out).metadata.name),
    ).stdin?.end();
  });
}

async function bothConnect(kubeconfig: string, env = {}) {
  expect(await kubectl(kubeconfig, env)).toBe(name);
  expect(await ours(kubeconfig, env)).toBe(name);
}

async function bothFail(kubeconfig: string, theirs: RegExp, message: RegExp, env = {}) {
  expect(await kubectl(kubeconfig, env)).toMatch(theirs);
  expect(await ours(kubeconfig, env)).toMatch(message);
}

describe("proxies", () => {
  describe.each(["http", "https", "socks5"] as const)("a proxy that speaks %s", (scheme) => {
    test("is taken from HTTPS_PROXY, and resolves the server's name itself", async () => {
      const proxy = await startProxy({ scheme });
      // kubectl also asks an https:// proxy for the tls-server-name, which the sandbox's certificate has.
      await bothConnect(kubeconfigWith(madeUp), { HTTPS_PROXY: proxy.url, NO_PROXY: "other.invalid" });
      expect(proxy.asked).toEqual([`cluster.invalid:${port}`, `cluster.invalid:${port}`]);
      expect(lookup.mock.calls.map(([host]) => host)).not.toContain("cluster.invalid");
    });

    test("leaves the certificate to be checked against the server's address, not the proxy's", async () => {
      const { url } = await startProxy({ scheme });
      await bothConnect(kubeconfigWith({ "proxy-url": url }));
      const elsewhere = kubeconfigWith({ "proxy-url": url, server: `https://127.0.0.2:${port}` });
      await bothFail(elsewhere, /not 127\.0\.0\.2/, /127\.0\.0\.2 is not in the cert's list/);
    });

    test("keeps one tunnel for many requests", async () => {
      const proxy = await startProxy({ scheme });
      const api = await apiFor(kubeconfigWith({ "proxy-url": proxy.url }));
      for (const _ of [1, 2, 3]) expect(await api.get(STORAGE_CLASSES, { name })).toBeDefined();
      expect(proxy.asked).toHaveLength(1);
    });
  });

  test("HTTPS_PROXY is not used for loopback, or for a host in NO_PROXY", async () => {
    const proxy = await startProxy();
    await bothConnect(sandbox.kubeconfig, { HTTPS_PROXY: proxy.url });
    expect(await ours(kubeconfigWith(madeUp), { HTTPS_PROXY: proxy.url, NO_PROXY: ".invalid" })).toBe(name);
    expect(proxy.asked).toEqual([]);
  });

  test("proxy-url wins over HTTPS_PROXY and NO_PROXY", async () => {
    const [chosen, ambient] = [await startProxy(), await startProxy()];
    await bothConnect(kubeconfigWith({ "proxy-url": chosen.url }), { HTTPS_PROXY: ambient.url, NO_PROXY: "*" });
    expect([chosen.asked.length, ambient.asked.length]).toEqual([2, 0]);
  });

  test("a proxy gets its own password, and never the cluster's token", async () => {
    const proxy = await startProxy();
    await bothConnect(kubeconfigWith({ "proxy-url": proxy.url.replace("//", "//me:p%40ss@") }));
    const sent = [`Basic ${btoa("me:p@ss")}`, undefined];
    expect(proxy.headers.map((headers) => [headers["proxy-authorization"], headers.authorization])).toEqual([
      sent,
      sent,
    ]);
  });

  test.each([
    ["proxy-url", (url) => [{ server: "http://cluster.invalid:8001", "proxy-url": url }, {}]],
    ["HTTP_PROXY", (url) => [{ server: "http://cluster.invalid:8001" }, { HTTP_PROXY: url }]],
    ["no proxy", (url) => [{ server: url }, {}]],
  ])("a plain HTTP server behind %s gets no credentials, and no plugin runs", async (_how, settings) => {
    const proxy = await startProxy();
    const [cluster, env] = settings(proxy.url);
    await bothConnect(kubeconfigWith(cluster, { ...admin, as: "guest" }), env);
    await bothConnect(kubeconfigWith(cluster, { ...plugin("exit 1").user, as: "guest" }), env);
    expect(new Set(proxy.asked).size).toBe(1);
    expect(proxy.headers.map((headers) => [headers.authorization, headers["impersonate-user"]])).toEqual(
      Array(4).fill([undefined, "guest"]),
    );
  });

  test("a proxy that refuses is named, without its password", async () => {
    const proxy = await startProxy({ refuse: 407 });
    const message = await ours(kubeconfigWith({ "proxy-url": proxy.url.replace("//", "//me:hunter2@") }));
    expect(message).toContain(`407 (through the proxy ${proxy.url})`);
    expect(message).not.toContain("hunter2");
  });

  test("a proxy that never answers is a timeout, and its sockets are closed", async () => {
    const proxy = await startProxy({ refuse: "hold" });
    const message = await ours(kubeconfigWith({ "proxy-url": proxy.url }), { KUBE_STORAGE_REQUEST_TIMEOUT: "1" });
    expect(message).toContain(`no answer within 1 s (through the proxy ${proxy.url})`);
    await eventually(() => expect(proxy.open.size).toBe(0));
  });
});

describe("trust", () => {
  const noCa = { "certificate-authority-data": undefined };

  test("tls-server-name is the name that the certificate must have", async () => {
    const { url } = await startProxy();
    const unlisted = { "proxy-url": url, server: `https://127.0.0.2:${port}` };
    await bothConnect(kubeconfigWith({ ...unlisted, "tls-server-name": "localhost" }));
    await bothConnect(kubeconfigWith({ ...unlisted, "tls-server-name": "127.0.0.1" }));
    await bothFail(kubeconfigWith({ "tls-server-name": "other.invalid" }), /not other\.invalid/, /other\.invalid/);
  });

  test("an intermediate CA is trusted without its root, and its sibling is not", async () => {
    const root = await createAuthority();
    const intermediate = async () => {
      const made = await generate([{ name: "commonName", value: unique("intermediate") }], {
        keyType: "ec",
        algorithm: "sha256",
        ca: root,
        extensions: [{ name: "basicConstraints", cA: true, critical: true }],
      });
      return { cert: `${made.cert.trim()}\n`, key: made.private };
    };
    const [issuer, sibling] = [await intermediate(), await intermediate()];
    const { server } = await startGateway(await issueServingCertificate(issuer));
    await bothConnect(scratchFile(kubeconfigFor({ server, ca: issuer }, admin)));
    await bothFail(scratchFile(kubeconfigFor({ server, ca: sibling }, admin)), /unknown authority/, /certificate/);
  });

  test("without a CA in the kubeconfig, SSL_CERT_FILE and SSL_CERT_DIR are trusted", async () => {
    const SSL_CERT_DIR = join(sandbox.dir, unique("certificates"));
    mkdirSync(SSL_CERT_DIR);
    writeFileSync(join(SSL_CERT_DIR, "corp.pem"), sandbox.ca.cert);
    await bothFail(kubeconfigWith(noCa), /unknown authority/, /certificate/);
    await bothConnect(kubeconfigWith(noCa), { SSL_CERT_FILE: scratchFile(sandbox.ca.cert) });
    await bothConnect(kubeconfigWith(noCa), { SSL_CERT_DIR });
  });

  test("NODE_EXTRA_CA_CERTS is trusted too, even where the system has no store", async () => {
    const missing = join(sandbox.dir, "missing");
    const env = { NODE_EXTRA_CA_CERTS: scratchFile(sandbox.ca.cert), SSL_CERT_FILE: missing, SSL_CERT_DIR: missing };
    expect(await ours(kubeconfigWith(noCa), env)).toBe(name);
  });

  test("with a CA in the kubeconfig, the system's store is not trusted", async () => {
    const kubeconfig = scratchFile(kubeconfigFor({ ...sandbox, ca: await createAuthority() }, admin));
    await bothFail(kubeconfig, /unknown authority/, /certificate/, { SSL_CERT_FILE: scratchFile(sandbox.ca.cert) });
  });

  test("a CA that was pasted without base64 is an error that says so", () =>
    bothFail(
      kubeconfigWith({ "certificate-authority-data": sandbox.ca.cert }),
      /base64/,
      /holds no certificate.*base64/,
    ));

  test("a CA together with insecure-skip-tls-verify is refused, and no request is sent", async () => {
    const gateway = await startGateway();
    await bothFail(
      kubeconfigWith({ server: gateway.server, "insecure-skip-tls-verify": true }),
      /root certificates file with the insecure flag is not allowed/,
      /both a certificate authority and insecure-skip-tls-verify/,
    );
    expect(gateway.requests).toEqual([]);
  });

  test("insecure-skip-tls-verify checks nothing", () =>
    bothConnect(kubeconfigWith({ ...noCa, "insecure-skip-tls-verify": true, "tls-server-name": "other.invalid" })));
});

/** A plugin that records its KUBERNETES_EXEC_INFO, runs `body`, and then prints the credential. */
function plugin(body = "", exec: object = {}, status: object = admin) {
  const apiVersion = "client.authentication.k8s.io/v1";
  const [calls, answer] = [scratchFile(""), scratchFile({ apiVersion, kind: "ExecCredential", status })];
  const command = scratchFile(
    `#!/bin/sh\nprintf '%s\\n' "$KUBERNETES_EXEC_INFO" >> ${calls}\n${body}\ncat ${answer}\n`,
  );
  chmodSync(command, 0o755);
  return {
    user: { exec: { apiVersion, command, interactiveMode: "IfAvailable", ...exec } },
    calls: () =>
      readFileSync(calls, "utf8")
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line)),
  };
}

describe("exec plugins", () => {
  test.each([
    ["nothing of the cluster by default", false, async () => ({})],
    ["the server and its CA", true, async () => ({})],
    [
      "a CA file as data, the proxy and the plugin's own extension",
      true,
      async () => ({
        "certificate-authority-data": undefined,
        "certificate-authority": scratchFile(sandbox.ca.cert),
        "tls-server-name": "localhost",
        "insecure-skip-tls-verify": false,
        "proxy-url": (await startProxy()).url,
        extensions: [
          { name: "another-tool", extension: { private: true } },
          { name: "client.authentication.k8s.io/exec", extension: { audience: "prod" } },
        ],
      }),
    ],
  ])("KUBERNETES_EXEC_INFO holds %s", async (_what, provideClusterInfo, cluster) => {
    const { user, calls } = plugin("", { provideClusterInfo });
    await bothConnect(kubeconfigWith(await cluster(), user));
    const [theirs, ...rest] = calls();
    expect("cluster" in theirs.spec).toBe(provideClusterInfo);
    expect(rest).toEqual([theirs]);
  });

  test("what a plugin prints on standard error is shown while it waits for the login", async () => {
    const write = jest.spyOn(process.stderr, "write").mockReturnValue(true);
    const loggedIn = join(sandbox.dir, unique("logged-in"));
    const { user } = plugin(`printf 'Open the login page' >&2; until [ -e ${loggedIn} ]; do sleep 0.1; done`);
    const result = ours(kubeconfigWith({}, user));
    try {
      await eventually(() => expect(write).toHaveBeenCalledWith("Open the login page\n"));
    } finally {
      writeFileSync(loggedIn, "");
    }
    expect(await result).toBe(name);
  });

  test("a plugin is done when it ends, although the browser that it opened lives on", async () => {
    const isOpen = scratchFile("");
    const { user } = plugin(`(while [ -s ${isOpen} ]; do sleep 0.1; done) >/dev/null &`);
    writeFileSync(isOpen, "open");
    expect(await ours(kubeconfigWith({}, user))).toBe(name);
    writeFileSync(isOpen, "");
  });

  test("without a terminal, a plugin that reads standard input finds it empty", async () => {
    const { user, calls } = plugin("read answer && exit 1");
    await bothConnect(kubeconfigWith({}, user));
    expect(calls().map(({ spec }) => spec.interactive)).toEqual([false, false]);
  });

  test("without a terminal, a plugin whose interactiveMode is Always is not run", async () => {
    const { user, calls } = plugin("", { interactiveMode: "Always" });
    await bothFail(kubeconfigWith({}, user), /not a terminal/, /interactiveMode is Always.*not a terminal/);
    expect(calls()).toEqual([]);
  });

  test.each([
    ["Always", true],
    ["IfAvailable", true],
    ["Never", false],
  ])("at a terminal, interactiveMode %s makes the plugin interactive: %s", async (interactiveMode, interactive) => {
    jest.spyOn(tty, "isatty").mockReturnValue(true);
    const { user, calls } = plugin("", { interactiveMode });
    expect(await ours(kubeconfigWith({}, user))).toBe(name);
    expect(calls().map(({ spec }) => spec)).toEqual([{ interactive }]);
  });

  test.each([
    ["has expired", "2020-01-01T00:00:00Z", 2],
    ["is still good", "2999-01-01T00:00:00Z", 1],
  ])(
    "two requests with a credential that %s (%s) run the plugin %i times",
    async (_state, expirationTimestamp, runs) => {
      const { user, calls } = plugin("", {}, { ...admin, expirationTimestamp });
      const api = await apiFor(kubeconfigWith({}, user));
      for (const _ of [1, 2]) expect(await api.get(STORAGE_CLASSES, { name })).toBeDefined();
      expect(calls()).toHaveLength(runs);
    },
  );

  test("a client certificate or a token in the kubeconfig is used, and the plugin is not run", async () => {
    const holder = unique("user");
    const rules = [{ apiGroups: ["storage.k8s.io"], resources: ["storageclasses"], verbs: ["get"] }];
    await grant({ kind: "User", name: holder }, rules);
    const { cert, key } = await issueClientCertificate(sandbox.ca, holder);
    const { user, calls } = plugin("exit 1");
    await bothConnect(
      kubeconfigWith({}, { ...user, "client-certificate-data": btoa(cert), "client-key-data": btoa(key) }),
    );
    await bothConnect(kubeconfigWith({}, { ...user, ...admin }));
    expect(calls()).toEqual([]);
  });
});

describe("other logins", () => {
  test("a token file wins over a token, unless it is missing", async () => {
    await bothConnect(kubeconfigWith({}, { token: "expired", tokenFile: scratchFile(sandbox.token) }));
    await bothConnect(kubeconfigWith({}, { ...admin, tokenFile: join(sandbox.dir, "missing") }));
  });

  test("impersonation sends the user, the groups and the extra fields", async () => {
    const gateway = await startGateway();
    const as = { as: "ada", "as-groups": ["system:masters"], "as-user-extra": { "acme.test/team": ["a", "b"] } };
    await bothConnect(kubeconfigWith({ server: gateway.server }, { ...admin, ...as }));
    const [theirs, mine] = gateway.requests.map(({ headers }) =>
      Object.fromEntries(Object.entries(headers).filter(([header]) => header.startsWith("impersonate-"))),
    );
    expect(Object.keys(theirs)).toHaveLength(3);
    expect(mine).toEqual(theirs);
  });
});

describe("a kubeconfig file", () => {
  const text = stringify(kubeconfigFor(sandbox, admin));
  test.each<[string, string | Buffer]>([
    ["a byte order mark and CRLF", `\uFEFF${text.replaceAll("\n", "\r\n")}`],
    ["UTF-16, as Windows PowerShell writes it", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["a separator at its end", `---\n${text}---\n`],
    ["a merge key", text.replace("token:", "<<:\n        token:")],
  ])("is read with %s", (_form, content) => {
    const path = scratchFile("");
    writeFileSync(path, content);
    return bothConnect(path);
  });
});
