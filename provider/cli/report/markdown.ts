import { codeBlock, codeSpan, prose, withoutBlockSyntax } from "./escape";
import type { Item, Line, Outline, Section, SectionName } from "./outline";

/** GitHub takes 65,536 characters. */
export const DEFAULT_MAX_BYTES = 60_000;
export const MIN_MAX_BYTES = 4000;

/** The order in which sections get space, and the share of the remaining space that each round may use. */
const ROUNDS: readonly [part: keyof Kept, share: number, sections: SectionName[]][] = [
  ["heads", 0.3, ["errors"]],
  ["heads", 0.3, ["exposure"]],
  ["heads", 1, ["destructive", "exposure"]],
  ["details", 0.7, ["destructive"]],
  ["heads", 0.3, ["others", "warnings", "drift", "adoptions", "changes"]],
  ["details", 1, ["destructive"]],
  ["heads", 1, ["errors", "others", "changes", "adoptions", "drift", "warnings"]],
  ["details", 1, ["changes", "drift", "adoptions", "others"]],
];

const ALWAYS_OPEN: readonly SectionName[] = ["errors", "exposure", "destructive"];
const FOLD_BEYOND_LINES = 20;
/** Enough for a section's heading, its fold and the count of what was left out. */
const SECTION_BYTES = 160;
const CUT_NOTE = "_Shortened to fit. `kube-storage report --format text` prints it all._\n";

/** The parts of a section that have been given room. */
interface Kept {
  heads: string[];
  details: string[][];
}

export function renderMarkdown(outline: Outline, marker: string, maxBytes: number): string {
  const top = `${marker}\n### ${inline(outline.verdict)}\n\n${inline(outline.summary)}\n`;
  const kept = fit(outline.sections, maxBytes - Buffer.byteLength(top + CUT_NOTE) - 1);
  const isCut = [...kept].some(([{ items }, { heads, details }]) =>
    items.some((item, i) => i >= heads.length || item.details.length > (details[i]?.length ?? 0)),
  );
  return [top, ...[...kept].map(([section, parts]) => sectionText(section, parts)), ...(isCut ? [CUT_NOTE] : [])].join(
    "\n",
  );
}

function fit(sections: readonly Section[], bytes: number): Map<Section, Kept> {
  const kept = new Map(sections.map((section): [Section, Kept] => [section, { heads: [], details: [] }]));
  let left = bytes - sections.length * SECTION_BYTES;
  const turns = ROUNDS.flatMap(([part, share, names]) => names.map((name) => ({ part, share, name })));
  for (const { part, share, name } of turns) {
    const [section, parts] = [...kept].find(([candidate]) => candidate.name === name) ?? [];
    if (!section || !parts) continue;
    const floor = left * (1 - share);
    const add = (list: string[], text: string): boolean => {
      const after = left - Buffer.byteLength(text);
      if (after < floor) return false;
      left = after;
      return list.push(text) > 0;
    };
    if (part === "heads") section.items.slice(parts.heads.length).every((item) => add(parts.heads, headText(item)));
    else addDetails(section.items.slice(0, parts.heads.length), parts.details, add);
  }
  return kept;
}

/** Adds one line to each item in turn, so that one long item cannot use up the space for all the others. */
function addDetails(items: readonly Item[], details: string[][], add: (list: string[], text: string) => boolean): void {
  let open = items.map((item, i) => {
    details[i] ??= [];
    return { lines: item.details, shown: details[i] };
  });
  while (open.length > 0) {
    open = open.filter(({ lines, shown }) => {
      const line = lines[shown.length];
      return line !== undefined && add(shown, `  - ${withoutBlockSyntax(inline(line))}\n`);
    });
  }
}

function headText({ head, block }: Item): string {
  return `- ${withoutBlockSyntax(inline(head))}\n${block === undefined ? "" : codeBlock(block, "  ")}`;
}

function sectionText({ name, title, items }: Section, { heads, details }: Kept): string {
  const lines = heads.flatMap((head, i) => [head, ...(details[i] ?? [])]);
  if (heads.length < items.length) lines.push(`- … ${items.length - heads.length} not shown\n`);
  if (ALWAYS_OPEN.includes(name) || lines.length <= FOLD_BEYOND_LINES) return `#### ${title}\n\n${lines.join("")}`;
  return `<details><summary><b>${title}</b> (${items.length})</summary>\n\n${lines.join("")}\n</details>\n`;
}

function inline(line: Line): string {
  return line
    .map((part) =>
      typeof part === "string" ? prose(part) : "code" in part ? codeSpan(part.code) : `**${prose(part.strong)}**`,
    )
    .join("");
}
