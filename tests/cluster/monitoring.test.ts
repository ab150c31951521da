// The alerts of examples/monitoring, under promtool and against a real etcd's metrics.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { alertsFor } from "../../examples/monitoring/alerts";
import { BareEtcd, ETCDS } from "../support/bare-etcd";
import { scratchFile } from "../support/cluster";
import { sampleOf } from "../support/fragments";
import { findPromtool } from "../support/promtool";

const rules = alertsFor({ name: "topo", namespace: "db", replicas: 3, snapshotHours: 2, defragHours: 3 });

const HOUR = 3600;
const DAY = 24 * HOUR;
/** promtool's clock starts at zero, and each case is judged at this time. */
const MINUTES = 200;
const NOW = MINUTES * 60;

/** A number stands for a series that has always had it, and text for promtool's notation. */
type Series = Record<string, number | string | undefined>;

const ofMember = (metric: string, ordinal: number) => `${metric}{job="db/topo", pod="topo-${ordinal}"}`;
const hasLeader = (ordinal: number) => ofMember("etcd_server_has_leader", ordinal);
const size = (ordinal: number) => ofMember("etcd_mvcc_db_total_size_in_bytes", ordinal);
const quota = (ordinal: number) => ofMember("etcd_server_quota_backend_bytes", ordinal);
const expiry = (name: string, namespace = "db") =>
  `x509_cert_not_after{secret_namespace="${namespace}", secret_name="${name}"}`;
const succeeded = (job: string, namespace = "db") =>
  `kube_cronjob_status_last_successful_time{namespace="${namespace}", cronjob="topo-${job}"}`;
const created = (job: string) => `kube_cronjob_created{namespace="db", cronjob="topo-${job}"}`;
const all = (series: (ordinal: number) => string, value?: number | string) =>
  Object.fromEntries([0, 1, 2].map((ordinal) => [series(ordinal), value]));
const lately = (minutes: number, before: number, after: number) =>
  `${before}+0x${MINUTES - minutes} ${after}+0x${minutes}`;

const HEALTHY: Series = {
  ...all(hasLeader, 1),
  ...all(size, 79),
  ...all(quota, 100),
  [expiry("topo-server-1")]: NOW + 181 * DAY,
  [created("backup")]: 0,
  [created("defrag")]: 0,
  [succeeded("backup")]: NOW - 1.9 * HOUR,
  [succeeded("defrag")]: NOW - 2.9 * HOUR,
};

const EXPIRING = ["CertificateNotRenewed", "CertificateExpiring"];

/** Each names the alerts that fire, and every other must not. */
const CASES: [name: string, series: Series, firing: string[]][] = [
  ["a healthy etcd", {}, []],
  ["no leader", all(hasLeader, 0), ["QuorumLost"]],
  ["no member", all(hasLeader, undefined), ["QuorumLost"]],
  ["an election", all(hasLeader, lately(1, 1, 0)), []],
  ["two members down", { ...all(hasLeader, undefined), [hasLeader(0)]: 0 }, ["QuorumLost"]],
  ["a member down", { [hasLeader(1)]: undefined }, ["MemberDown"]],
  ["a member cut off", { [hasLeader(1)]: 0 }, ["MemberDown"]],
  ["a member that restarts", { [hasLeader(1)]: lately(5, 1, 0) }, []],
  ["one large database", { [size(2)]: 81 }, ["QuotaNear"]],
  ["a full database", { [size(2)]: 100 }, ["QuotaNear", "QuotaFull"]],
  ["a missed renewal", { [expiry("topo-server-1")]: NOW + 179 * DAY }, ["CertificateNotRenewed"]],
  ["two weeks left", { [expiry("topo-server-1")]: NOW + 13 * DAY }, EXPIRING],
  ["an expired certificate", { [expiry("topo-server-1")]: 0 }, EXPIRING],
  ["a renewal", { [expiry("topo-server-1")]: lately(1, DAY, 700 * DAY) }, []],
  ["no exporter", { [expiry("topo-server-1")]: undefined }, ["CertificatesUnwatched"]],
  ["an old snapshot", { [succeeded("backup")]: NOW - 2.5 * HOUR }, ["SnapshotMissed"]],
  ["never a snapshot", { [succeeded("backup")]: undefined }, ["SnapshotMissed"]],
  ["a new schedule", { [succeeded("backup")]: undefined, [created("backup")]: NOW - HOUR }, []],
  ["no CronJob", { [succeeded("backup")]: undefined, [created("backup")]: undefined }, ["SnapshotMissed"]],
  ["an old defragmentation", { [succeeded("defrag")]: 0 }, ["DefragMissed"]],
  [
    "others in trouble",
    {
      'etcd_mvcc_db_total_size_in_bytes{job="db/other"}': 100,
      'etcd_server_quota_backend_bytes{job="db/other"}': 100,
      [expiry("topo-server-1", "other")]: 0,
      [expiry("topo-two-server-1")]: 0,
    },
    [],
  ],
  [
    "others in health",
    {
      ...all(hasLeader, 0),
      'etcd_server_has_leader{job="db/other"}': 1,
      [succeeded("backup")]: 0,
      [succeeded("backup", "other")]: NOW,
    },
    ["QuorumLost", "SnapshotMissed"],
  ],
];

function unitTestOf([name, series, firing]: (typeof CASES)[number]) {
  const present = Object.entries({ ...HEALTHY, ...series }).filter(([, values]) => values !== undefined);
  return {
    name,
    interval: "1m",
    input_series: present.map(([series, values]) => ({
      series,
      values: typeof values === "number" ? `${values}+0x${MINUTES}` : values,
    })),
    promql_expr_test: [
      {
        expr: 'count by (alertname) (ALERTS{alertstate="firing", namespace="db", lockserver="topo"})',
        eval_time: `${MINUTES}m`,
        exp_samples: firing.map((alert) => ({ labels: `{alertname="Lockserver${alert}"}`, value: 1 })),
      },
    ],
  };
}

test("promtool accepts the rules, and each alert fires when it should and at no other time", async () => {
  const program = await findPromtool();
  const promtool = (...args: string[]) => promisify(execFile)(program, args).catch((error) => error);
  const file = scratchFile({ groups: [{ name: "lockserver", rules }] });
  const judge = (cases: typeof CASES) =>
    promtool("test", "rules", scratchFile({ rule_files: [file], tests: cases.map(unitTestOf) }));

  expect((await promtool("check", "rules", file)).stdout).toMatch(`SUCCESS: ${rules.length} rules found`);
  const { code, stdout, stderr } = await judge(CASES);
  expect({ code, stdout, stderr }).toEqual({ stdout: expect.stringMatching("SUCCESS"), stderr: "" });
  expect(await judge([["a wrong case", all(hasLeader, 0), []]])).toMatchObject({ code: 1 });
  const fired = new Set(CASES.flatMap(([, , firing]) => firing.map((alert) => `Lockserver${alert}`)));
  expect(fired).toEqual(new Set(rules.map(({ alert }) => alert)));
});

test.each(ETCDS)("%s has each of etcd's metrics that the rules name, without labels of its own", (binary) =>
  BareEtcd.during(binary, 1, async (etcd) => {
    const page = await etcd.metrics();
    const names = [...new Set(rules.flatMap(({ expr }) => expr.match(/\betcd_\w+/g) ?? []))];
    expect(names).toHaveLength(3);
    expect(names.filter((name) => !(sampleOf(page, name) > 0))).toEqual([]);
  }),
);
