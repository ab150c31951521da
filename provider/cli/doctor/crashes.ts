// Members whose etcd keeps exiting.

import { type Crash, crashOf, rejectsSettings } from "../../etcd/client/crash";
import { etcdStatusOf } from "../../etcd/client/pod";
import type { Pod } from "../../kube/objects";
import { redact } from "../../util/redact";
import { count, quoted } from "../../util/wording";
import { maskCredentials } from "../credential";
import { type AskedEtcd, howToRejoin } from "./alarms";
import type { ClusterState } from "./cluster-state";
import { about, type Finding, kubectl } from "./finding";
import { secretsOfMember } from "./secrets";

/** The errors with which a member exits when it has lost its data but is still in the cluster's member list. */
const LOST_DATA =
  /couldn't find local name|already been bootstrapped|permanently removed|tocommit\(\d+\) is out of range/;

const MAX_WORDS = 400;

export function crashFindings({ etcds }: ClusterState): Finding[] {
  return etcds.flatMap((etcd) =>
    etcd.pods.flatMap((pod) => {
      const crash = crashOf(pod);
      const { state, restartCount = 0 } = etcdStatusOf(pod) ?? {};
      // A running member may have recovered from its last exit, and be unready for another reason.
      if (!crash || state?.running) return [];
      const exit = `${crash.exitCode}${crash.reason === "OOMKilled" ? ", out of memory" : ""}`;
      const said = redact(crash.words ?? "", secretsOfMember(etcd, pod), 1);
      const words = said ? ` Its last words: ${maskCredentials(said).slice(0, MAX_WORDS)}` : "";
      return about("Pod", pod.metadata, {
        severity: "error",
        code: "etcd-crash-loop",
        problem: `This member of the ${etcd.kind} ${quoted(etcd.metadata.name)} keeps exiting (code ${exit}; ${count(restartCount, "restart")}).${words}`,
        fix: fixOf(crash, pod, etcd).replaceAll("`", '"'),
      });
    }),
  );
}

function fixOf(crash: Crash, { metadata }: Pod, etcd: AskedEtcd): string {
  const words = crash.words ?? "";
  if (crash.reason === "OOMKilled") return "Raise its memory limit.";
  if (rejectsSettings(crash))
    return etcd.etcdKind.mendSettings ?? "Correct that flag or variable where the etcd is declared.";
  if (/no space left on device/.test(words)) return "Its volume is full. Declare a larger size.";
  if (LOST_DATA.test(words)) {
    return `Unless an update is adding it right now, it has lost its data or its place in etcd. ${howToRejoin(etcd)}`;
  }
  return `Fix what its log names: ${kubectl("-n", metadata.namespace ?? "", "logs", metadata.name, "-c", "etcd")}`;
}
