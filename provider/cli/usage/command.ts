import { Refusal } from "../../core/fault";
import { dnsSubdomain } from "../../core/names";
import { listed, quoted, suggestion } from "../../util/wording";
import { CLUSTER_HELP, connect, SURVEY_OPTIONS } from "../cluster";
import { EXIT, type Host, parseOptions, say, UsageError } from "../command";
import { classesThereAre } from "../doctor/classes";
import { type ClassUsage, unusedClass, usageByClass } from "./by-class";
import { type Inventory, readInventory } from "./inventory";
import { writeProgram } from "./program";
import { planRelocation } from "./relocation";
import { renderText } from "./text";

export const help = `Usage: kube-storage usage [CLASS] [OPTIONS]

Lists what uses each StorageClass, or the named one: claims, their workloads,
StatefulSets' templates, and the volumes that this package has kept. It only reads.

Options:
  -n, --namespace NAME   Default: all namespaces
  --json                 Print the list as JSON
  --move-to OTHER        Print the TypeScript program that moves CLASS's claims to OTHER
${CLUSTER_HELP}

Exit codes:
  0    Success, also if the program leaves something out
  1    The cluster could not be read, or it has no such class
  64   Bad command line
`;

const OPTIONS = { ...SURVEY_OPTIONS, "move-to": { type: "string" } } as const;

export async function run(args: string[], host: Host): Promise<number> {
  const { values: flags, positionals } = parseOptions(args, OPTIONS, 1);
  const [name, to] = [positionals[0], flags["move-to"]];
  if (name === "") throw new UsageError("The class's name is empty. Leave it out to list every class.");
  if (to !== undefined) checkMove(name, to, flags.json);

  const inventory = await readInventory(await connect(flags, host), flags.namespace);
  const { classes, unreadable } = inventory.storage;
  if (unreadable.length > 0) {
    const resources = listed(unreadable, "or");
    say(host, "warning", `The credentials may not list ${resources}, so what only those can tell is left out.`);
  }
  const all = usageByClass(inventory);
  const chosen = name === undefined ? undefined : (all.find((usage) => usage.name === name) ?? unusedClass(name));
  if (chosen && classes && !all.includes(chosen))
    throw noSuchClass(
      chosen.name,
      all.map((usage) => usage.name),
      classes,
    );

  const usages = chosen ? [chosen] : all;
  if (chosen && to !== undefined) printProgram(inventory, chosen, to, host);
  else if (flags.json) host.stdout.write(`${JSON.stringify({ classes: usages, unreadable }, null, 2)}\n`);
  else host.stdout.write(renderText(usages, flags.namespace));
  return EXIT.ok;
}

function checkMove(from: string | undefined, to: string, asJson: boolean | undefined): void {
  if (!from) throw new UsageError('--move-to needs the class to move from, as in "usage gp2 --move-to gp3".');
  if (from === to) throw new UsageError(`--move-to needs another class than ${quoted(from)}.`);
  if (asJson) throw new UsageError("--move-to prints TypeScript. Leave out --json.");
  const fault = dnsSubdomain(to);
  if (fault) throw new UsageError(`--move-to ${fault}`);
}

function noSuchClass(name: string, candidates: string[], classes: ReadonlyMap<string, unknown>): Refusal {
  const hint = suggestion(name, candidates.filter(Boolean)) || ` ${classesThereAre(classes)}`;
  return new Refusal(`There is no StorageClass ${quoted(name)}.${hint}`);
}

function printProgram(inventory: Inventory, from: ClassUsage, to: string, host: Host): void {
  const { classes } = inventory.storage;
  if (classes && !classes.has(to)) throw noSuchClass(to, [...classes.keys()], classes);
  const relocation = planRelocation(inventory, from.name, to);
  const isEmpty = relocation.sets.length + relocation.groups.length === 0;
  if (!isEmpty) host.stdout.write(writeProgram(relocation, to));
  for (const warning of relocation.warnings) say(host, "warning", warning);
  if (from.isDefault)
    say(host, "note", `${quoted(from.name)} is the default, so new claims that name no class get it.`);
  const next = `Give each workload's chart, manifest or operator the class ${quoted(to)} too, or its next apply may fail.`;
  say(host, "note", isEmpty ? `Found nothing of ${quoted(from.name)} that a program can move.` : next);
}
