import { execFile } from "node:child_process";
import { once } from "node:events";
import { get, type IncomingMessage } from "node:http";
import { get as getSecurely } from "node:https";
import { connect } from "node:net";
import { promisify } from "node:util";
import type { Container } from "../view";
import type { Launch } from "./launch";

export type Probe = NonNullable<Container["readinessProbe"]>;

export interface ProbeTarget {
  container: Container;
  address: string;
  toLaunch?: (command: string[]) => Promise<Launch>;
}

/** Runs a probe once. Gives the reason if it failed. */
export async function runProbe(probe: Probe, target: ProbeTarget): Promise<string | undefined> {
  try {
    await attempt(probe, target, AbortSignal.timeout((probe.timeoutSeconds ?? 1) * 1000));
    return undefined;
  } catch (error) {
    return (error as Error).message.split("\n")[0];
  }
}

async function attempt({ httpGet, tcpSocket, exec }: Probe, target: ProbeTarget, signal: AbortSignal): Promise<void> {
  const host = target.address;
  const written = (httpGet ?? tcpSocket)?.port;
  const port = target.container.ports?.find(({ name }) => name === written)?.containerPort ?? Number(written);
  if (httpGet) {
    // A kubelet does not check the certificate either.
    const options = { host, port, path: httpGet.path, signal, agent: false, rejectUnauthorized: false };
    const send = httpGet.scheme === "HTTPS" ? getSecurely : get;
    const { statusCode = 0 } = await new Promise<IncomingMessage>((resolve, reject) => {
      send(options, (response) => resolve(response.resume())).on("error", reject);
    });
    if (statusCode >= 400) throw new Error(`HTTP probe failed with statuscode: ${statusCode}`);
  } else if (tcpSocket) {
    const socket = connect({ host, port });
    await once(socket, "connect", { signal }).finally(() => socket.destroy());
  } else if (exec?.command && target.toLaunch) {
    const { file, args, env, cwd } = await target.toLaunch(exec.command);
    await promisify(execFile)(file, args, { env, cwd, signal });
  } else {
    throw new Error("the stand-in node runs only httpGet, tcpSocket and exec probes");
  }
}
