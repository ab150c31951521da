// Loaded with --require. In the provider's process, it adds up the pauses that the cluster did not make necessary.

import { appendFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { Next } from "../../provider/core/step";

const file = process.env.KUBE_STORAGE_BENCH_PAUSES;

if (file && /provider-host|dynamic-provider/.test(process.argv[1] ?? "")) {
  const installed = createRequire(createRequire(`${process.cwd()}/`).resolve("pulumi-kube-storage"));
  const { systemClock } = installed("./util/clock") as typeof import("../../provider/util/clock");
  const { definitionOf } = installed("./resources") as typeof import("../../provider/resources");
  const definition = definitionOf("EtcdLockserver");
  const [sleep, next] = [systemClock.sleep, definition.next];
  let slept = 0;
  let previous: Next | undefined;

  systemClock.sleep = (milliseconds) => {
    slept += milliseconds;
    return sleep(milliseconds);
  };
  // A pause is the cluster's if the same wait is still on after it. Any other may have been too long by all its length.
  definition.next = (...args) => {
    const step = next(...args);
    const stillWaits = step.action === "wait" && previous?.action === "wait" && step.status === previous.status;
    if (slept > 0 && !stillWaits) appendFileSync(file, `${slept}\t${previous?.status}\n`);
    [slept, previous] = [0, step];
    return step;
  };
}
