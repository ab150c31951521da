import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "node:tls";
import { followPage } from "../manual/walker";
import { installBitnami } from "../support/bitnami";
import { createNamespace, eventually, kube } from "../support/cluster";
import { isReady } from "../support/etcd";
import { Lockserver, uidsOf } from "../support/lockserver";
import { cluster, soon } from "../support/nodes";
import { credentialsIn } from "../support/tls";

const BETWEEN_WRITES_MS = 100;

/** A client with a password, which keeps its connection open and knows only the old address. */
function startWriting(host: string) {
  const post = async (path: string, body: object, headers = {}) => {
    const options = { method: "POST", body: JSON.stringify(body), headers, signal: AbortSignal.timeout(2000) };
    const response = await fetch(`http://${host}:2379/v3/${path}`, options);
    const answer: any = await response.json();
    if (!response.ok) throw new Error(answer.message);
    return answer;
  };
  const writer = { acknowledged: [] as string[], longestPauseMs: 0, isStopped: false, error: "" };
  const loop = async () => {
    let [token, last]: [string | undefined, number] = [undefined, performance.now()];
    for (let n = 0; !writer.isStopped; n++, await sleep(BETWEEN_WRITES_MS)) {
      try {
        token ??= (await post("auth/authenticate", { name: "shop", password: "its own" })).token;
        await post("kv/put", { key: btoa(`/shop/${n}`), value: btoa("written") }, { Authorization: token });
        writer.acknowledged.push(`/shop/${n}`);
        writer.longestPauseMs = Math.max(writer.longestPauseMs, performance.now() - last);
        last = performance.now();
      } catch (error: any) {
        [token, writer.error] = [undefined, String(error.cause ?? error)];
      }
    }
  };
  void loop();
  return writer;
}

/** etcd 3.4 takes its default kind of token only on the members that were there when auth came on. */
function settingsFor(image: string) {
  const flags = { "auth-token": "jwt,sign-method=HS256,priv-key=/etc/etcd-tls/tls-trust/client-ca.crt" };
  return `image: "${image}", extraFlags: ${JSON.stringify(image.includes(":v3.4.") ? flags : {})}`;
}

/**
 * Before 3.4.25, a race at etcd's start can hand its plain clients to its TLS server, until it starts again. The guide
 * uses a later etcd, so this makes up only for the one that CI has.
 */
function restartUntilPlainIsServed(namespace: string) {
  return soon(async () => {
    const pods = await Promise.all([0, 1, 2].map((ordinal) => kube.get("Pod", `store-${ordinal}`, namespace)));
    expect(pods.every((pod) => isReady(pod) && !pod.metadata.deletionTimestamp)).toBe(true);
    for (const { metadata, status } of pods) {
      const options = { method: "POST", body: "{}", signal: AbortSignal.timeout(5000) };
      const response = await fetch(`http://${status.podIP}:2379/v3/maintenance/status`, options);
      const answer = await response.text();
      if (response.status === 503) await kube.delete("Pod", metadata.name, namespace);
      if (!response.ok) throw new Error(`${metadata.name} answers its plain clients with ${answer}`);
    }
  });
}

test("the guide brings in an etcd from Bitnami's chart, with every key, lease and user", async () => {
  const namespace = await createNamespace("apps");
  const image = cluster.etcdImage;
  const root = await installBitnami(namespace, image, "root's own");
  for (const command of ["role add shop", "role grant-permission shop --prefix readwrite /shop/"])
    await root(...command.split(" "));
  await root("user", "add", "shop:its own");
  await root("user", "grant-role", "shop", "shop");
  const lease = (await root("lease", "grant", "3600")).split(" ")[1];
  await root("put", "/leased", "value", `--lease=${lease}`);
  const accounts = () => Promise.all([root("user", "list"), root("user", "get", "shop", "--detail")]);
  const oldClaim = async () => uidsOf([await kube.get("PersistentVolumeClaim", "data-etcd-0", namespace)]);
  const before = [await accounts(), await oldClaim()];
  const host = `etcd.${namespace}.svc`;
  const writer = startWriting(host);
  const expectWriting = async () => {
    const { length } = writer.acknowledged;
    await eventually(() => {
      if (writer.acknowledged.length <= length + 3) throw new Error(`The client cannot write: ${writer.error}`);
    });
  };
  const expectArrived = async () => {
    await expectWriting();
    const acknowledged = [...writer.acknowledged];
    const keys = (await root("get", "--prefix", "--keys-only", "/shop/")).split("\n");
    expect(acknowledged.filter((key) => !keys.includes(key))).toEqual([]);
    expect(await root("lease", "timetolive", lease, "--keys")).toMatch(/TTL\(3600s\).*\/leased/);
    expect([await accounts(), await oldClaim()]).toEqual(before);
    expect((await root("member", "list")).match(/, store-\d,/g)).toHaveLength(3);
  };
  await expectWriting();

  await followPage("docs/guides/existing-etcd.md", {
    rename: { apps: namespace, "8Gi": "1Gi", "250m": "10m", rootPassword: `${settingsFor(image)}, rootPassword` },
    sections: {
      Switch: async (follow) => {
        await follow();
        if (image.includes(":v3.4.")) await restartUntilPlainIsServed(namespace);
        await expectArrived();
        process.stdout.write(`The switch paused writes for ${(writer.longestPauseMs / 1000).toFixed(1)} s.\n`);
        const credentials = await credentialsIn(new Lockserver(namespace, {}), "store-client-tls");
        // A member gets its first certificate with its pod, so the old name is there from the start.
        await new Promise((resolve, reject) => {
          const socket = connect({ ...credentials, host, servername: host, port: 2379 }, () => resolve(socket.end()));
          socket.on("error", reject);
        });
      },
      "Retire the chart": async (follow, project) => {
        await follow();
        await expectArrived();
        await project.expectEmptyPlan();
      },
    },
  }).finally(async () => {
    writer.isStopped = true;
    await kube.delete("Namespace", namespace);
  });
});
