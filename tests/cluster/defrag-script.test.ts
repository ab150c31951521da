// The script of a scheduled defragmentation, against real etcd processes.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { FRUGAL_GO, freePorts } from "../../dev/sandbox/processes";
import { DEFRAG_SCRIPT } from "../../provider/etcd/lockserver/defrag/script";
import { BareEtcd, ETCDS } from "../support/bare-etcd";
import { eventually } from "../support/cluster";
import { defragsIn, fragment, MIB, sizeIn } from "../support/fragments";

/** It stands in front of etcdctl. It notes the status of each member that is defragmented, and then waits for the test. */
const WITNESS = `#!/bin/sh
case " $* " in *" defrag "*) ;; *) exec "$ETCDCTL" "$@" ;; esac
"$ETCDCTL" "$1" --write-out=json endpoint status >>"$0.log"
"$ETCDCTL" "$@" || exit
echo >"$0.done"
while [ -e "$0.hold" ] && [ ! -e "$0.go" ]; do /bin/sleep 0.1; done
`;

const pagesOf = (etcd: BareEtcd) => Promise.all(etcd.urls.map((_, member) => etcd.metrics(member)));
const defragsOf = async (etcd: BareEtcd) => (await pagesOf(etcd)).map(defragsIn);
const fragmentAll = (etcd: BareEtcd) => fragment(etcd.post.bind(etcd), () => pagesOf(etcd), eventually);

async function raise(etcd: BareEtcd, alarm: string) {
  const [{ header }] = await etcd.statuses();
  await etcd.post("maintenance/alarm", { action: "ACTIVATE", memberID: header.member_id, alarm });
}

async function makeFirstLead(etcd: BareEtcd) {
  const statuses = await etcd.statuses();
  const leader = statuses.findIndex(({ header, leader }) => header.member_id === leader);
  await etcd.post("maintenance/transfer-leadership", { targetID: statuses[0].header.member_id }, leader);
}

describe.each(ETCDS)("with %s", (binary) => {
  /** `afterFirst` runs once one member has been defragmented, while the script waits. */
  async function run(etcd: BareEtcd, { room = 100 * MIB, afterFirst = undefined } = {}) {
    const witness = join(mkdtempSync(join(etcd.dir, "run-")), "witness");
    writeFileSync(witness, WITNESS, { mode: 0o755 });
    if (afterFirst) writeFileSync(`${witness}.hold`, "");
    // The script must need no program but etcdctl.
    const env = { ...FRUGAL_GO, PATH: "/nowhere", ETCDCTL_API: "3", ETCDCTL: join(dirname(binary), "etcdctl") };
    const args = ["-c", DEFRAG_SCRIPT, "defrag", String(room), witness, `--endpoints=${etcd.urls}`];
    const shell = spawn("/bin/sh", args, { env });
    const ended = Promise.all([once(shell, "exit"), text(shell.stdout), text(shell.stderr)]);
    if (afterFirst) {
      await eventually(() => readFileSync(`${witness}.done`))
        .then(() => afterFirst(shell))
        .finally(() => writeFileSync(`${witness}.go`, ""));
    }
    const [[code], stdout, stderr] = await ended;
    const lines = existsSync(`${witness}.log`) ? readFileSync(`${witness}.log`, "utf8").trim().split("\n") : [];
    const turns = lines.map((line) => ({
      member: etcd.urls.indexOf(JSON.parse(line)[0].Endpoint),
      leads: /"member_id":(\d+)/.exec(line)[1] === /"leader":(\d+)/.exec(line)[1],
    }));
    return { code, stdout, error: stderr.trim().split("\n").at(-1), turns };
  }

  test.concurrent("the leader goes last and hands over first, and a run that is ended goes no further", () =>
    BareEtcd.during(binary, 3, async (etcd) => {
      await fragmentAll(etcd);
      await makeFirstLead(etcd);
      const ended = await run(etcd, { afterFirst: (shell) => shell.kill("SIGTERM") });
      expect([ended.code, await defragsOf(etcd)]).toEqual([143, [0, 1, 0]]);

      await fragmentAll(etcd);
      expect(await run(etcd)).toMatchObject({ code: 0, turns: [1, 2, 0].map((member) => ({ member, leads: false })) });
      for (const page of await pagesOf(etcd)) expect(sizeIn(page)).toBeLessThan(MIB);
    }));

  test.concurrent("it stops at a member that etcd has gained, and at one that fails during the run", () =>
    BareEtcd.during(binary, 3, async (etcd) => {
      await fragmentAll(etcd);
      const peerURLs = [`http://127.0.0.1:${await freePorts(1)}`];
      const { member } = await eventually(() => etcd.post("cluster/member/add", { peerURLs, isLearner: true }));
      expect(await run(etcd)).toMatchObject({ code: 1, error: expect.stringMatching("further members"), turns: [] });
      await eventually(() => etcd.post("cluster/member/remove", { ID: member.ID }));

      await makeFirstLead(etcd);
      const { code, error, turns } = await run(etcd, { afterFirst: () => etcd.daemons[1].stop("SIGKILL") });
      expect([code, turns.length]).toEqual([1, 1]);
      expect(error).toMatch(`${etcd.urls[1]} is not a healthy voter`);
      expect([defragsIn(await etcd.metrics(0)), defragsIn(await etcd.metrics(2))]).toEqual([0, 0]);
    }));

  test.concurrent("a single member needs room and something to gain, and only NOSPACE is cleared", () =>
    BareEtcd.during(binary, 1, async (etcd) => {
      const put = (key: string, value = "") => etcd.post("kv/put", { key: btoa(key), value: btoa(value) });
      const alarms = async () => (await etcd.post("maintenance/alarm", { action: "GET" })).alarms ?? [];
      await fragmentAll(etcd);
      const tight = await run(etcd, { room: 4 * MIB });
      expect(tight).toMatchObject({ code: 1, error: expect.stringMatching(/no room.*Grow the volumes/), turns: [] });

      await raise(etcd, "NOSPACE");
      await expect(put("key")).rejects.toThrow("space exceeded");
      expect(await run(etcd)).toMatchObject({ code: 0, stdout: expect.stringMatching("Cleared the NOSPACE alarm") });
      expect([await alarms(), await defragsOf(etcd)]).toEqual([[], [1]]);

      for (const key of ["a", "b", "c"]) await put(key, "x".repeat(MIB));
      await etcd.post("maintenance/defragment");
      expect(await run(etcd)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Left .* as it is/), turns: [] });

      await raise(etcd, "CORRUPT");
      expect(await run(etcd)).toMatchObject({ code: 1, error: expect.stringMatching("CORRUPT"), turns: [] });
      expect([(await alarms()).length, await defragsOf(etcd)]).toEqual([1, [2]]);
    }));
});
