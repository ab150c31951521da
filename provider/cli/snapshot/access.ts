// How `snapshot` gets into an etcd with the credentials that the user gives.

import { Refusal } from "../../core/fault";
import type { PodTls } from "../../core/reader";
import type { EtcdView } from "../../etcd/client/calls";
import { contactsOf } from "../../etcd/client/identity";
import { ROOT, readPassword, recordedLogin } from "../../etcd/client/login";
import { observeEtcd, observeThrough, withToken } from "../../etcd/client/observe";
import { CLIENT_PORT } from "../../etcd/client/pod";
import type { Api } from "../../kube/api";
import type { Pod } from "../../kube/objects";
import { quoted } from "../../util/wording";
import { type Host, UsageError } from "../command";
import { readText, Unreadable } from "../input";

export const ACCESS_HELP = `  --password-secret NAME/KEY
                         A Secret beside the etcd that holds the password
  --password-file FILE   The same in a file, or - for standard input
  --user NAME            Whose password it is (default: root)
  --cacert FILE          The CA of an etcd with TLS
  --cert FILE, --key FILE
                         A client's certificate and its key
  --port PORT            The pods' client port (default: the one named client, or 2379)`;

const TEXT = { type: "string" } as const;

export const ACCESS_OPTIONS = {
  "password-secret": TEXT,
  "password-file": TEXT,
  user: TEXT,
  cacert: TEXT,
  cert: TEXT,
  key: TEXT,
  port: TEXT,
} as const;

export type AccessFlags = { [Name in keyof typeof ACCESS_OPTIONS]?: string };

export function checkAccessFlags(flags: AccessFlags): void {
  const { "password-secret": secret, "password-file": file, user, cacert, cert, key, port } = flags;
  const faults = [
    secret && file && "Give either --password-secret or --password-file.",
    secret &&
      !/^[^/]+\/[^/]+$/.test(secret) &&
      'Give --password-secret as NAME/KEY, such as "etcd/etcd-root-password".',
    user && !secret && !file && "--user needs --password-secret or --password-file.",
    (cert || key) && !(cert && key && cacert) && "--cert and --key go together, and need --cacert.",
    port && !(/^[1-9]\d*$/.test(port) && Number(port) < 2 ** 16) && "--port must be a port's number.",
  ];
  const fault = faults.find(Boolean);
  if (fault) throw new UsageError(fault);
}

/** Without flags, one of our own etcds is entered as the provider enters it. */
export async function observeAsGiven(
  api: Api,
  pods: readonly Pod[],
  isOurs: boolean,
  flags: AccessFlags,
  host: Host,
): Promise<EtcdView | undefined> {
  const hasFlags = Object.keys(ACCESS_OPTIONS).some((name) => name in flags);
  if (isOurs && !hasFlags) return observeEtcd(api, pods, await recordedLogin(api, pods));
  const [tls, password] = [await tlsIn(flags, host), await passwordIn(api, pods, flags, host)];
  const running = pods.filter(({ metadata, status }) => status?.phase === "Running" && !metadata.deletionTimestamp);
  return observeThrough(api, async () => {
    const reached = tls ? running.map((pod) => ({ pod, tls })) : await contactsOf(api, running);
    const contacts = reached.map((contact) => ({ ...contact, port: Number(flags.port ?? clientPortOf(contact.pod)) }));
    return password === undefined
      ? contacts.map((contact) => ({ ...contact, user: {} }))
      : withToken(api, contacts, flags.user ?? ROOT, password);
  });
}

function clientPortOf({ spec }: Pod): number {
  const ports = spec.containers.flatMap((container) => container.ports ?? []);
  return ports.find(({ name }) => name === "client")?.containerPort ?? CLIENT_PORT;
}

function read(path: string, host: Host): Promise<string> {
  return readText(path, host).catch((error: unknown) => {
    throw error instanceof Unreadable ? new Refusal(error.in(path)) : error;
  });
}

async function tlsIn({ cacert, cert, key }: AccessFlags, host: Host): Promise<PodTls | undefined> {
  const pem = async (path: string): Promise<string> => {
    const text = await read(path, host);
    if (text.includes("-----BEGIN ")) return text;
    throw new Refusal(`${path}: is not in PEM. What kubectl prints of a Secret has to go through \`base64 -d\` first.`);
  };
  if (!cacert) return undefined;
  return { ca: await pem(cacert), cert: cert && (await pem(cert)), key: key && (await pem(key)) };
}

async function passwordIn(
  api: Api,
  [pod]: readonly Pod[],
  flags: AccessFlags,
  host: Host,
): Promise<string | undefined> {
  if (flags["password-file"]) return (await read(flags["password-file"], host)).replace(/\n+$/, "");
  const [name, key] = flags["password-secret"]?.split("/") ?? [];
  if (!name || !key) return undefined;
  const password = await readPassword(api, pod?.metadata.namespace, { name, key });
  if (password === undefined)
    throw new Refusal(`There is no Secret ${quoted(name)} with the key ${quoted(key)} in the etcd's namespace.`);
  return password;
}
