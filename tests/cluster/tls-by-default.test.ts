import { kube } from "../support/cluster";
import { Driver } from "../support/driver";
import { reportOf } from "../support/gate";
import { failure, step } from "../support/lifecycle";
import { type Lockserver, scenario } from "../support/lockserver";
import { credentialsIn, ctl, secretNames } from "../support/tls";

const OMITTED = { replicas: 1, tls: undefined };

async function expectTls(lockserver: Lockserver) {
  expect(await ctl(lockserver, await credentialsIn(lockserver), "put", "a", "b")).toBe("OK");
  await expect(ctl(lockserver, "plain", "--command-timeout=1s", "get", "a")).rejects.toThrow(/deadline/);
}

async function expectPlain(lockserver: Lockserver) {
  expect(await lockserver.etcd.put("a", "b")).toBe("OK");
  expect(await secretNames(lockserver)).toEqual([]);
}

scenario("a new lockserver has TLS, and keeps it for as long as tls is left out", OMITTED, async (scene) => {
  const { lockserver, stack, program } = scene;
  const { preview } = await step(stack, program(), { topo: "create" }, () => expectTls(lockserver));
  expect(preview.output).toMatch("Its clients need the certificate in the Secret topo-client-tls");
  expect(stack.outputs("topo").clientSecretName).toBe("topo-client-tls");
  expect((await stack.preview(program({ tls: {} }))).changes).toEqual({});

  // Somebody else's edit must not become the value that is kept.
  const { spec } = await lockserver.statefulSet();
  const args = spec.template.spec.containers[0].args;
  args[args.findIndex((flag) => flag.startsWith("--listen-client-urls"))] += ",http://0.0.0.0:2379";
  await kube.patch("StatefulSet", "topo", { spec: { template: spec.template } }, lockserver.namespace);
  await step(stack, program(), { topo: "update" }, () => expectTls(lockserver), { refresh: true });

  await stack.up(program(), { replace: ["topo"] });
  await stack.destroy();
  await step(stack, program(), { topo: "create" }, () => expectTls(lockserver));

  const { text } = await reportOf(await stack.preview(program({ tls: false })));
  expect(text).toMatch("Every pod in the cluster can now read and write all of its data");
});

scenario("a plain lockserver stays plain without tls, and so do its kept claims", OMITTED, async (scene) => {
  const { lockserver, stack, program } = scene;
  await step(stack, program({ tls: false }), { topo: "create" }, () => expectPlain(lockserver));
  await step(stack, program(), {}, () => expectPlain(lockserver));
  await stack.up(program(), { replace: ["topo"] });
  await expectPlain(lockserver);
  await stack.destroy();
  const { preview } = await step(stack, program(), { topo: "create" }, () => expectPlain(lockserver));
  expect(preview.warnings()).toMatch("serves plain HTTP as that did");

  const renamed = await stack.preview(program({ metadata: { name: "other" } }));
  expect(renamed.output).toMatch("the Secret other-client-tls");
});

scenario("a state from before TLS does not turn it off", OMITTED, async ({ lockserver, stack, program }) => {
  await stack.up(program({ tls: false }));
  const stale = new Driver({ project: stack.project, entries: stack.entries });
  await stack.up(program({ tls: {} }));
  const edited = program({ createPDB: false });
  expect(await failure(stale, "up", edited)).toMatch("has TLS, which its state does not know of");
  expect((await new Driver({ project: stack.project, entries: stale.entries }).refresh()).output).not.toMatch(
    "do not run the TLS",
  );
  await step(stale, edited, { topo: "update" }, () => expectTls(lockserver), { refresh: true });
});

scenario("etcd's own TLS flags need tls: false", OMITTED, async ({ stack, program }) => {
  const extraFlags = { "auto-tls": true };
  expect(await failure(stack, "preview", program({ extraFlags }))).toMatch(/on by default.*set tls: false/);
  expect((await stack.preview(program({ extraFlags, tls: false }))).changes).toEqual({ topo: "create" });
  expect(await failure(stack, "preview", program({ tls: "off" }))).toMatch("must be an object, or false");
});

scenario("tls cannot be left out while plain clients are let in", OMITTED, async ({ stack, program }) => {
  await stack.up(program({ tls: { allowPlainClients: true } }));
  expect(await failure(stack, "preview", program())).toMatch("is left out while the etcd has allowPlainClients");
});
