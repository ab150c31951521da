// The provider's warnings are written for `pulumi preview`, which has nothing else to say what a change means. Beside a
// report's own sentences many of them are repeats. The JSON format keeps them all.

import { listed } from "../../util/wording";
import type { Message, Report, ResourceChange } from "./model";
import { tableOf } from "./subjects";

/** A warning is dropped only if its resource's item has a sentence that says the same. */
interface Repeat {
  /** The warning, from after the resource's label. */
  warning: RegExp;
  sentence: RegExp;
  /** Takes the place of those sentences, where the warning is the more exact one. `$1` is the warning's first group. */
  instead?: string;
}

const REPLACED = /^ (?:is|may be) replaced, because Kubernetes cannot change .* in place\./.source;

const REPEATS: readonly Repeat[] = [
  { warning: RegExp(`${REPLACED}$`), sentence: /^forces the replace$/ },
  {
    warning: RegExp(`${REPLACED} (.*existing volume.*)$`),
    sentence: /^Existing volumes (stay with the old|keep th)/,
    instead: "$1",
  },
  {
    warning: RegExp(`${REPLACED} (No claim or volume uses it\\.)$`),
    sentence: /^(Refused while a claim|No existing volume changes)/,
    instead: "$1",
  },
  { warning: /^: Only new volumes get the new mount options\. (.*)$/, sentence: /^Only new volumes/, instead: "$1" },
  {
    warning: /^ replaces ".*", because a name cannot change\. (.*)$/,
    sentence: /^Claims of the old class/,
    instead: "$1",
  },
  {
    warning: /^ (changes .* from Delete to Retain\.)$/,
    sentence: /^Existing volumes get the new reclaim policy/,
    instead: "It $1",
  },
  {
    warning: /^ (changes .* from Retain to Delete\. From then on, deleting a claim deletes its data\.)$/,
    sentence: /^Any existing volumes go from Retain to Delete/,
    instead: "It $1",
  },
  {
    warning: /^ (gives its mount options to .*)$/,
    sentence: /^Existing volumes get the new options/,
    instead: "It $1",
  },
  { warning: /^: (Existing snapshots keep their old .*)$/, sentence: /^Existing snapshots keep their/, instead: "$1" },
  { warning: /^ has one member, which is unavailable while it restarts/, sentence: /^Its only member restarts/ },
  {
    warning: /^ is replaced, and all of its data is deleted[.:]/,
    sentence: /^Its volumes are deleted.* all of etcd's/,
  },
  { warning: /^ replaces .*, all of whose data is deleted\./, sentence: /^Its volumes are deleted.* all of etcd's/ },
  { warning: /^ replaces .*, whose claims are kept\./, sentence: /^The old volumes are kept/ },
  { warning: /^: \S+ \(not known yet\)\. If .* data is deleted\.$/, sentence: /^If the size turns out smaller/ },
];

/** What read-only credentials cannot check, by the words of the provider's warning. */
const UNCHECKED: readonly [words: string, what: string][] = [
  ["was not tried with a dry run, which needs the right", "class replacements"],
  ["its certificates were not checked", "certificates"],
  ["the health of its members was not checked", "etcd's health"],
];

export function withoutRepeats(report: Report): Report {
  const resources = [...report.resources];
  // A pending delete shares its URN with the resource that the warning is about.
  const places = new Map(resources.flatMap(({ urn, action }, i) => (action === "delete" ? [] : [[urn, i] as const])));
  const warnings = withUncheckedInOne(report.warnings).filter(({ urn = "", text }, i, all) => {
    const [place = -1, next] = [places.get(urn), all[i + 1]];
    if (!tableOf(urn)) return true;
    // The warnings are sorted, so one that only adds to this one comes next.
    if (next?.urn === urn && next.text.startsWith(text)) return false;
    const change = resources[place];
    const merged = change && mergedInto(change, text.replace(/^\w+ "[^"]*"/, ""));
    if (merged) resources[place] = merged;
    return !merged;
  });
  return { ...report, resources, warnings };
}

function withUncheckedInOne(warnings: readonly Message[]): Message[] {
  const says = ({ urn, text }: Message, words: string): boolean => Boolean(urn && tableOf(urn)) && text.includes(words);
  const unchecked = UNCHECKED.filter(([words]) => warnings.some((one) => says(one, words))).map(([, what]) => what);
  const others = warnings.filter((one) => !UNCHECKED.some(([words]) => says(one, words)));
  const text = `These credentials cannot check ${listed(unchecked, "or")}. The update will.`;
  return unchecked.length > 0 ? [...others, { text }] : others;
}

/** The item with what the warning adds to it, or undefined if the warning is no repeat. */
function mergedInto(change: ResourceChange, warning: string): ResourceChange | undefined {
  const { fields, notes } = change;
  const causes = fields.some(({ forcesReplace }) => forcesReplace) ? ["forces the replace"] : [];
  const sentences = [...causes, ...fields.flatMap(({ consequence }) => consequence ?? []), ...notes];
  if (sentences.some((sentence) => warning === `: ${sentence}`)) return change;
  const repeat = REPEATS.find((one) => one.warning.test(warning) && sentences.some((text) => one.sentence.test(text)));
  if (!repeat?.instead) return repeat && change;
  const exact = warning.replace(repeat.warning, repeat.instead);
  const reword = (text: string): string => (repeat.sentence.test(text) ? exact : text);
  return {
    ...change,
    fields: fields.map((field) => ({ ...field, consequence: field.consequence && reword(field.consequence) })),
    notes: notes.map(reword),
  };
}
