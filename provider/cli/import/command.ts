import { listIfServed } from "../../classes/catalog";
import { needsApi } from "../../classes/kind";
import { isInlineKubeconfig } from "../../core/cluster-choice";
import { labelOf } from "../../core/common-fields";
import { isMark } from "../../core/ownership";
import { Unreachable } from "../../kube/errors";
import { STORAGE_CLASSES, type StorageClassObject } from "../../kube/objects";
import { equal, member } from "../../util/json";
import { count, listed, quoted, suggestion } from "../../util/wording";
import { CLUSTER_HELP, CLUSTER_OPTIONS, type ClusterFlags, connect } from "../cluster";
import { EXIT, type Host, parseOptions, say, shellWord, UsageError } from "../command";
import { readFiles } from "./files";
import { type Found, foundIn, type Tell, withCredentialsHidden } from "./found";
import { kindsNamed, STORAGE_KIND } from "./kinds";
import type { Selection } from "./manifests";
import { writeModule } from "./module";
import { releaseSteps, resolveTracked } from "./terraform";

export const help = `Usage: kube-storage import [NAME...] [OPTIONS]

Prints a TypeScript module that adopts classes: all of them, or the named ones.
It reads the cluster, unless --file is given. It never writes to the cluster.

Options:
  -f, --file PATH        Manifests, or Terraform or OpenTofu state. A file, a folder,
                         or - for standard input. Repeatable
      --kind KIND        StorageClass, VolumeAttributesClass, VolumeSnapshotClass or all.
                         Repeatable. Default: all in a file, StorageClass in the cluster
      --state-only       Take the values from Terraform's state, which can be wrong,
                         and not from the cluster
  -l, --selector LABELS  Only the cluster's classes with these labels, as for kubectl
${CLUSTER_HELP}

Exit codes:
  0    Every class is in the module
  1    A class or a file could not be used, or there is no class. The usable ones are printed
  64   Bad command line
`;

const OPTIONS = {
  file: { type: "string", short: "f", multiple: true },
  kind: { type: "string", multiple: true },
  "state-only": { type: "boolean" },
  selector: { type: "string", short: "l" },
  ...CLUSTER_OPTIONS,
} as const;

const STATE_ONLY =
  "The values come from Terraform's state, not from the cluster. State can miss a reclaim policy, topology terms, the order of mount options and the default-class annotation.";

interface Request extends Selection {
  host: Host;
  flags: ClusterFlags & { "state-only"?: boolean };
}

interface Gathered {
  classes: Found[];
  caveat?: string;
  nextSteps?: string;
}

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, Infinity);
  if (flags.file && flags.selector) throw new UsageError("--selector is for the cluster. With --file, give names.");
  if (flags["state-only"] && !flags.file) throw new UsageError("--state-only is for Terraform's state. Give --file.");
  const kinds = kindsNamed(flags.kind ?? [flags.file ? "all" : "StorageClass"]);
  const sought = listed(
    kinds.map(({ type }) => type.kind),
    "or",
  );
  let failed = false;
  const tell: Tell = (severity, message) => {
    failed ||= severity === "error";
    say(host, severity, message);
  };
  const wanted = new Set(positionals);
  const seen = new Set<string>();
  const isNamed = (name: string): boolean => wanted.size === 0 || wanted.has(name);
  const isWanted = (name: string): boolean => seen.add(name) && isNamed(name);
  const request = { host, flags, kinds, tell, isWanted, isNamed };
  const where = flags.file ? "the input" : "the cluster";
  const gathered = flags.file ? await fromFiles(flags.file, request) : await fromCluster(flags.selector, request);

  for (const name of positionals.filter((name) => !seen.has(name))) {
    const hint = /[/\\]|\.(ya?ml|json|tfstate)$/.test(name)
      ? " To read a file, use --file."
      : suggestion(name, [...seen]);
    tell("error", `There is no ${sought} ${quoted(name)} in ${where}.${hint}`);
  }
  const classes = withoutRepeats(gathered.classes, tell);
  if (classes.length > 0) print({ ...gathered, classes }, request);
  else if (!failed) tell("error", `Found no ${sought} in ${where}.`);
  return failed ? EXIT.failed : EXIT.ok;
}

async function fromCluster(labelSelector: string | undefined, request: Request): Promise<Gathered> {
  const { flags, host, kinds, tell, isWanted } = request;
  const api = await connect(flags, host);
  const classes: Found[][] = [];
  for (const kind of kinds) {
    const objects = await listIfServed(api, kind.type, { labelSelector });
    // A cluster without the API has no such class, so a module of several kinds is whole without it.
    if (!objects) tell(kinds.length > 1 ? "note" : "error", `${kind.type.kind} ${needsApi(kind)}`);
    // Skip the temporary class that the provider creates during a replace.
    const chosen = (objects ?? []).filter(
      (object) => !isMark(String(member(object, kind.driverField))) && isWanted(object.metadata.name),
    );
    classes.push(chosen.map((object) => foundIn("the cluster", object, kind)));
  }
  return { classes: classes.flat() };
}

async function fromFiles(paths: string[], request: Request): Promise<Gathered> {
  const { classes, tracked } = await readFiles(paths, request.host, request);
  const chosen = tracked.filter(
    ({ object, unread }) => (unread || request.kinds.includes(STORAGE_KIND)) && request.isWanted(object.metadata.name),
  );
  const hasValues = chosen.some(({ unread }) => !unread);
  const fromState = hasValues && request.flags["state-only"];
  if (fromState) request.tell("warning", STATE_ONLY);
  const cluster = hasValues && !fromState ? await liveClasses(request) : undefined;
  const resolved = resolveTracked(chosen, cluster, request.tell);
  const addresses = new Set(resolved.map(({ origin }) => origin));
  const imported = chosen.filter(({ address }) => addresses.has(address));
  return {
    classes: [...resolved, ...classes],
    caveat: fromState ? STATE_ONLY : undefined,
    nextSteps: imported.length > 0 ? releaseSteps(imported, tracked) : undefined,
  };
}

async function liveClasses({ flags, host }: Request): Promise<StorageClassObject[]> {
  try {
    return await (await connect(flags, host)).list(STORAGE_CLASSES);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    throw new Unreachable(
      `The classes' values are read from the cluster, because Terraform's state can be wrong about them. ${error.message} To use the state's values all the same, give --state-only.`,
    );
  }
}

function withoutRepeats(classes: Found[], tell: Tell): Found[] {
  const byLabel = new Map<string, Found>();
  for (const found of classes) {
    const label = labelOf(found.kind.type, found);
    const first = byLabel.get(label);
    if (!first) byLabel.set(label, found);
    else if (!equal(first.values, found.values)) {
      const problem = `${label} is also in ${first.origin}, with other settings`;
      tell("error", `${found.origin}: ${problem}. The module has that one. Import only one of them.`);
    }
  }
  return [...byLabel.values()];
}

function print({ classes, caveat, nextSteps }: Gathered, { host, flags, tell }: Request): void {
  const { code, secrets } = writeModule(classes.map(withCredentialsHidden), caveat);
  host.stdout.write(code);
  for (const { kind, name, managers } of classes) {
    for (const advice of Object.values(managers)) tell("warning", `${labelOf(kind.type, { name })}: ${advice}`);
  }
  for (const { key, label, path } of secrets) {
    tell("note", `${label}: ${path} is sensitive. Set it with: pulumi config set --secret ${key}`);
  }
  for (const key of ["kubeconfig", "context"] as const) {
    const value = flags[key];
    if (!value || (key === "kubeconfig" && isInlineKubeconfig(value))) continue;
    tell("note", `Point the stack at the same cluster: pulumi config set kubernetes:${key} ${shellWord(value)}`);
  }
  if (nextSteps) tell("note", nextSteps);
  tell("note", `The module adopts ${count(classes.length, "class", "classes")}.`);
}
