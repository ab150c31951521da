// Text from outside, written so that GitHub shows it and does nothing else with it.

import { printable } from "../command";

const ZERO_WIDTH_SPACE = "\u200b";

/** Escapes prose. GitHub finds mentions, issue references and links even when escaped, so they are also split up. */
export function prose(text: string): string {
  return oneLine(text)
    .replace(/[\\`*_[\]<>&|~$]/g, "\\$&")
    .replace(/\S(?=@)|@|<(?=!--)|#(?=\d)|\bGH-(?=\d)|:(?=[^\s\d])|\bwww(?=\.)/gi, `$&${ZERO_WIDTH_SPACE}`);
}

/** For the start of a list item, where more characters have a meaning. */
export function withoutBlockSyntax(markdown: string): string {
  return markdown.trimStart().replace(/^(\d*)([-+#=.)])/, "$1\\$2");
}

export function codeSpan(text: string): string {
  const content = inert(oneLine(text));
  const fence = "`".repeat(longestRun(content) + 1);
  const pad = /^[` ]|[` ]$|^$/.test(content) ? " " : "";
  return `${fence}${pad}${content}${pad}${fence}`;
}

export function codeBlock(text: string, indent: string): string {
  const fence = "`".repeat(Math.max(3, longestRun(text) + 1));
  return [`${fence}text`, ...inert(printable(text)).split("\n"), fence].map((line) => `${indent}${line}\n`).join("");
}

/** Code is inert to GitHub, but bots and sticky-comment tools read a comment's source. */
function inert(code: string): string {
  return code.replace(/(?<!\w)@(?=\w)|<(?=!--)/g, `$&${ZERO_WIDTH_SPACE}`);
}

function oneLine(text: string): string {
  return printable(text.replace(/[\n\t]+/g, " "));
}

function longestRun(text: string): number {
  return (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);
}
