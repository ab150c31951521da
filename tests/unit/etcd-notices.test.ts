import { X509Certificate } from "node:crypto";
import { createAuthority, issueClientCertificate } from "../../dev/sandbox/certificates";
import { backupTroubles } from "../../provider/etcd/lockserver/snapshots/status";
import { certificateTroubles } from "../../provider/etcd/lockserver/tls/expiry";

const said = (notices) => notices.map(({ severity, problem, fix }) => `${severity}: ${problem}. ${fix}`);

test("certificates warn in the last quarter of their life, and the fix depends on who issued them", async () => {
  const ca = await createAuthority();
  const { cert } = await issueClientCertificate(ca, "member");
  const { validFrom, validTo } = new X509Certificate(cert);
  const at = (share: number) => Date.parse(validFrom) + share * (Date.parse(validTo) - Date.parse(validFrom));
  const annotations = { "pulumi-kube-storage/client-trust": ca.cert, "pulumi-kube-storage/peer-trust": ca.cert };
  const volumes = [{ name: "tls-server", secret: { secretName: "server" } }];
  const template = { metadata: { annotations }, spec: { containers: [], volumes } };
  const secret = (name: string, pem: string, annotations = {}) => ({
    metadata: { name, annotations },
    data: { "ca.crt": btoa(ca.cert), "tls.crt": btoa(pem) },
  });
  const token = { "pulumi-kube-storage/token": "a" };
  const ours = [secret("server", cert, token), secret("ca", ca.cert, token)];

  expect(certificateTroubles(template, ours, at(0.74))).toEqual([]);
  expect(said(certificateTroubles(template, ours, at(0.76)))).toEqual([
    expect.stringMatching(/^warning: has a certificate in the Secret "server" that expires at .*pulumi up/),
    expect.stringMatching(/^warning: trusts a CA, "CN=sandbox.*raise `tls.caGeneration`, and/),
  ]);
  expect(said(certificateTroubles(template, [secret("server", cert), secret("peer", "")], at(1.01)))).toEqual([
    expect.stringMatching(/^error: .*"server" that expired at .*its issuer/),
    expect.stringMatching(/^error: has no readable tls.crt in the Secret "peer"/),
    expect.stringMatching(/^error: trusts a CA.*Change the CA: have its issuer/),
  ]);
  expect(said(certificateTroubles(template, [], at(0.76)))).toEqual([expect.stringMatching(/caGeneration.*issuer/)]);
});

const time = (clock: string) => `2026-01-01T${clock}:00Z`;
const job = (name: string, clock: string, uid = "ours", type = "Complete") => ({
  metadata: { name, ownerReferences: [{ uid }] },
  spec: { template: { spec: { volumes: [{ name: "snapshots", persistentVolumeClaim: { claimName: "saved" } }] } } },
  status: { completionTime: time(clock), conditions: [{ type, status: "True" }] },
});
const failed = job("e", "09:00", "ours", "Failed");
const failedLater = { ...failed, metadata: { ...failed.metadata, creationTimestamp: time("09:00") } };
const jobs: any[] = [
  job("a", "04:01"),
  job("b", "08:01"),
  job("c", "09:00", "other"),
  job("d", "09:00", "ours", "Failed"),
];
const saved = /^info: saved its last snapshot at 2026-01-01T08:01:00Z, as "b.db" on the claim "saved"/;
const none = /^info: has saved no scheduled snapshot/;

test.each<[string, object, object, unknown[], string, RegExp[]]>([
  ["none yet", {}, {}, [], "07:59", [none]],
  ["two missed since the creation", {}, {}, [], "08:00", [none, /^warning: .*T04:00:00Z and .*T08:00:00Z/]],
  ["one missed", {}, { lastSuccessfulTime: time("08:01") }, jobs, "15:59", [saved]],
  ["two missed", {}, {}, jobs, "16:00", [saved, /^warning: .*T12:00:00Z and .*T16:00:00Z/]],
  ["a Job that is gone", {}, { lastSuccessfulTime: time("12:01") }, jobs, "16:00", [/T12:01:00Z\. /]],
  ["a run under way", {}, { lastScheduleTime: time("12:00") }, jobs, "12:59", [saved]],
  ["a run that succeeded", {}, { lastScheduleTime: time("08:00") }, jobs, "11:00", [saved]],
  ["a run that is stuck", {}, { lastScheduleTime: time("12:00") }, jobs, "13:01", [saved, /^warning: .*scheduled for/]],
  ["a run that failed", {}, {}, [...jobs, failedLater], "09:30", [/^info: saved .*has failed since.*job\/e /]],
  ["nothing since", {}, {}, jobs, "16:00", [/^info: saved .*A later one is due/, /^warning/]],
  ["a suspension", { suspend: true }, {}, jobs, "08:02", [saved, /^warning: .*suspended/]],
  ["a macro", { schedule: "@hourly" }, {}, jobs, "10:00", [saved, /^warning: .*T09:00:00Z and/]],
  ["a schedule that only Kubernetes reads", { schedule: "@every 1h" }, {}, jobs, "23:00", [saved]],
])("scheduled snapshots with %s", (_what, spec, status, jobs: any, now, expected) => {
  const metadata = { name: "topo-backup", namespace: "a", uid: "ours", creationTimestamp: time("00:30") };
  const cronJob: any = { metadata, spec: { schedule: "0 */4 * * *", ...spec }, status };
  expect(said(backupTroubles(cronJob, jobs, Date.parse(time(now))))).toEqual(
    expected.map((pattern) => expect.stringMatching(pattern)),
  );
});
