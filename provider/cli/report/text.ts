import { printable } from "../command";
import type { Item, Line, Outline } from "./outline";

export function renderText({ verdict, summary, sections }: Outline): string {
  const body = sections.map(({ title, items }) => [`${title}:`, ...items.flatMap(itemLines)].join("\n"));
  return `${[`${plain(verdict)}\n${plain(summary)}`, ...body].join("\n\n")}\n`;
}

function itemLines({ head, details, block }: Item): string[] {
  const inner = [...details.map(plain), ...(block === undefined ? [] : printable(block).split("\n"))];
  return [`  ${plain(head)}`, ...inner.map((line) => `    ${line}`)];
}

function plain(line: Line): string {
  const parts = line.map((part) => (typeof part === "string" ? part : "code" in part ? part.code : part.strong));
  return printable(parts.join("").replaceAll("\n", " "));
}
