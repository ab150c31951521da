import { proxyFor } from "../../provider/kube/proxy";

const PROXY = "http://proxy.test:3128/";

test.each([
  ["https://api.corp.test", "", true],
  ["https://api.corp.test", "*", false],
  ["https://api.corp.test", "other.test, API.corp.test ,", false],
  ["https://api.corp.test", "corp.test", false],
  ["https://api.corp.test", ".corp.test", false],
  ["https://api.corp.test", "*.corp.test", false],
  ["https://corp.test", ".corp.test", true],
  ["https://megacorp.test", "corp.test", true],
  ["https://api.corp.test", "corp.test:443", false],
  ["https://api.corp.test:6443", "corp.test:443", true],
  ["https://192.0.2.7:6443", "192.0.2.7", false],
  ["https://192.0.2.7:6443", "192.0.2.7:6443", false],
  ["https://192.0.2.7:6443", "192.0.2.0/24", false],
  ["https://192.0.2.7:6443", "192.0.2.128/25,2.7,192.0.2.0/99,::/0", true],
  ["https://[2001:db8::1]:6443", "2001:db8::/32", false],
  ["https://[2001:db8::1]:6443", "2001:db8:0::1", false],
  ["https://[2001:db8::1]:6443", "[2001:db8::1]:6443", false],
  ["https://[2001:db8::1]:6443", "[2001:db8::1]:443", true],
  ["https://localhost:6443", "", false],
  ["https://127.0.0.9:6443", "", false],
  ["https://[::1]:6443", "", false],
])("%s with NO_PROXY=%j is proxied: %s", (server, NO_PROXY, proxied) => {
  expect(proxyFor({ server }, { HTTPS_PROXY: PROXY, NO_PROXY })?.href).toBe(proxied ? PROXY : undefined);
});

test.each([
  ["https", { https_proxy: PROXY }, PROXY],
  ["https", { HTTPS_PROXY: PROXY, https_proxy: "http://other.test" }, PROXY],
  ["https", { HTTPS_PROXY: "proxy.test:3128" }, PROXY],
  ["https", { HTTPS_PROXY: PROXY, no_proxy: "corp.test" }, undefined],
  ["https", { HTTP_PROXY: PROXY, ALL_PROXY: PROXY }, undefined],
  ["http", { HTTP_PROXY: PROXY }, PROXY],
  ["http", { HTTPS_PROXY: PROXY }, undefined],
])("an %s server with %j has the proxy %s", (scheme, env, proxy) => {
  expect(proxyFor({ server: `${scheme}://api.corp.test` }, env)?.href).toBe(proxy);
});

test("a proxy of an unknown kind is refused, without its password", () => {
  const cluster = { server: "https://api.corp.test", "proxy-url": "ftp://me:hunter2@proxy.test" };
  expect(() => proxyFor(cluster, {})).toThrow(/^The kubeconfig's proxy-url is not a proxy's URL(?!.*hunter2)/);
});
