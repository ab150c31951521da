// Renders etcd's command line, and reads `extraFlags` back from a live one.
// Any change to what this renders restarts every user's etcd on their next update. A test pins it.

import { objectName } from "../../../core/common-fields";
import type { Values } from "../../../core/field";
import { filterEntries, type Json, member, type StringMap } from "../../../util/json";
import { HEALTH_PORT } from "../../client/mounted-tls";
import { CLIENT_PORT, PEER_PORT } from "../../client/pod";
import { envNames, variableOf } from "../../shared/fields";
import { JOIN_FLAG } from "../../shared/loss";
import { declaredSetting, isDuration, MODE_FLAG, QUOTA_FLAG, RETENTION_FLAG } from "../../shared/settings";
import { CLUSTER_VARIABLE, DATA_DIR, hostOf, METRICS_FLAG, POD_NAME, peerUrlOf, STATE_VARIABLE } from "../model/names";
import { advertisesTls, tlsFlags } from "../tls/pod";
import type { Defaults } from "./records";

/** Other values of these are no arguments. They come from an earlier release or an edit, and show as drift. */
const FROM_ROSTER = ["initial-cluster", JOIN_FLAG];

/** The port that serves metrics and health alone. */
export function plainPortOf({ metricsPort }: Values, { tls }: Defaults): Json | undefined {
  return metricsPort ?? (tls && HEALTH_PORT);
}

/** Only flags that etcd 3.3 to 3.7 all accept. A variable in `extraEnv` displaces its flag: etcd refuses both at once. */
function builtInFlags(values: Values, defaults: Defaults): StringMap {
  const { name, namespace } = objectName(values);
  const self = `$(${POD_NAME})`;
  const secure = advertisesTls(defaults.tls);
  const metricsPort = plainPortOf(values, defaults);
  const flags = {
    name: self,
    "data-dir": DATA_DIR,
    "listen-peer-urls": `http://0.0.0.0:${PEER_PORT}`,
    "listen-client-urls": `http://0.0.0.0:${CLIENT_PORT}`,
    "advertise-client-urls": `${secure ? "https" : "http"}://${hostOf(values, self)}:${CLIENT_PORT}`,
    "initial-advertise-peer-urls": peerUrlOf(values, self, secure),
    "initial-cluster": `$(${CLUSTER_VARIABLE})`,
    [JOIN_FLAG]: `$(${STATE_VARIABLE})`,
    "initial-cluster-token": `${namespace}.${name}`,
    [QUOTA_FLAG]: defaults.quota,
    [MODE_FLAG]: isDuration(declaredSetting(values, RETENTION_FLAG)) ? "periodic" : "revision",
    [RETENTION_FLAG]: "1000",
    ...(metricsPort !== undefined && { [METRICS_FLAG]: `http://0.0.0.0:${metricsPort}` }),
    ...(defaults.tls && tlsFlags(defaults.tls)),
  };
  return filterEntries(flags, (flag) => !envNames(values).includes(variableOf(flag)));
}

/** Kubernetes expands $(NAME) in arguments, and reads $$ as a plain $. */
export function literalArgument(text: string): string {
  return text.split("$").join("$$");
}

export function renderArguments(values: Values, defaults: Defaults): string[] {
  const extra = Object.entries((values.extraFlags ?? {}) as StringMap).map(([flag, value]) => [
    flag,
    literalArgument(value),
  ]);
  return Object.entries({ ...builtInFlags(values, defaults), ...Object.fromEntries(extra) }).map(
    ([flag, value]) => `--${flag}=${value}`,
  );
}

function flagsIn(args: Json | undefined): StringMap {
  return Object.fromEntries(
    ((args ?? []) as string[]).map((argument) => {
      const [flag = "", ...value] = argument.replace(/^-+/, "").split("=");
      return [flag, value.join("=")];
    }),
  );
}

export function readExtraFlags(args: Json | undefined, declared: Values, defaults: Defaults): Json {
  const flags = flagsIn(args);
  const builtIn = builtInFlags(declared, defaults);
  const extra = filterEntries(
    flags,
    (flag) =>
      member(declared.extraFlags, flag) !== undefined || (flags[flag] !== builtIn[flag] && !FROM_ROSTER.includes(flag)),
  );
  return Object.fromEntries(Object.entries(extra).map(([flag, value]) => [flag, value.split("$$").join("$")]));
}
