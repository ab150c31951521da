// The manual's pages, and what their code blocks mean.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import MarkdownIt from "markdown-it";
import { root } from "../../dev/sandbox/root";

const names = readdirSync(join(root, "docs"), { recursive: true, encoding: "utf8" });
export const PAGES = ["README.md", ...names.filter((name) => name.endsWith(".md")).map((name) => `docs/${name}`)];

export const read = (path: string) => readFileSync(join(root, path), "utf8");

/** A code block. Its opening fence may give settings after the language, as in `yaml file=claim.yaml`. */
export interface Block {
  page: string;
  /** The line of the opening fence. */
  line: number;
  /** The `##` heading above it, or "" before the first. */
  section: string;
  language: string;
  /**
   * - `file=NAME` is the file that the block writes or edits. For `ts` and `diff`, the default is `index.ts`.
   * - `afresh` applies a diff to the file as the page last showed it whole, without the diffs in between.
   * - `exit=CODE` is the exit code of the block's last command, or `failure`.
   */
  settings: Record<string, string>;
  text: string;
}

export const placeOf = ({ page, line }: Block) => `${page}:${line}`;

export function blocksOf(page: string, markdown = read(page)): Block[] {
  let section = "";
  return new MarkdownIt().parse(markdown, {}).flatMap((token, index, tokens) => {
    if (token.type === "heading_open" && token.tag === "h2") section = tokens[index + 1].content;
    if (token.type !== "fence" && token.type !== "code_block") return [];
    const [language, ...words] = token.info.trim().split(/\s+/);
    const settings = Object.fromEntries(words.map((word) => word.split("=")));
    return { page, line: token.map[0] + 1, section, language, settings, text: token.content };
  });
}

/** The file that a block writes or edits, if it is that kind of block. */
export function fileOf({ language, settings }: Block): string | undefined {
  return settings.file ?? (language === "ts" || language === "diff" ? "index.ts" : undefined);
}

/** For each block of one page that writes or edits a file, the text of that file after the block. */
export function versionsOf(blocks: Block[]) {
  const [whole, latest] = [new Map<string, string>(), new Map<string, string>()];
  const versions = new Map<Block, string>();
  for (const block of blocks.filter(fileOf)) {
    const file = fileOf(block);
    if (block.language !== "diff") whole.set(file, block.text);
    const before = ("afresh" in block.settings ? whole : latest).get(file) ?? "";
    latest.set(file, block.language === "diff" ? patched(before, block) : block.text);
    versions.set(block, latest.get(file));
  }
  return versions;
}

function patched(before: string, diff: Block) {
  const lines = diff.text.trimEnd().split("\n");
  if (lines.some((line) => /^[^ +-]/.test(line))) throw new Error(`${placeOf(diff)}: a line has no " ", "+" or "-".`);
  const without = (sign: string) =>
    lines.flatMap((line) => (line.startsWith(sign) ? [] : `${line.slice(1)}\n`)).join("");
  const parts = before.split(without("+"));
  if (parts.length !== 2) throw new Error(`${placeOf(diff)}: the diff fits ${parts.length - 1} places in:\n${before}`);
  return parts.join(without("-"));
}

export interface Command {
  typed: string;
  /** What the page shows as its output. An `sh` block shows none. */
  shown?: string;
  /** "failure" is any but 0, since Pulumi's releases differ in it. */
  exitCode: string;
}

/** The commands of an `sh` or a `console` block. One goes on in the next line after a `\` or a `|`. */
export function commandsOf({ language, settings, text }: Block): Command[] {
  const command = /(?:.*[\\|]\n)*.+/.source;
  const pattern = { sh: `^(${command})`, console: `^\\$ (${command})\\n((?:(?!\\$ ).*\\n)*)` }[language];
  if (!pattern) return [];
  return [...text.matchAll(new RegExp(pattern, "gm"))].map(([, typed, shown], index, all) => ({
    typed,
    shown,
    exitCode: index === all.length - 1 ? (settings.exit ?? "0") : "0",
  }));
}

/** These install packages or run the tests themselves. So the walker leaves them out, and a unit test checks them. */
export const isForNpm = ({ typed }: Command) => typed.startsWith("npm ");

/**
 * Whether the page shows all of the output. A `…` on a line of its own stands for any lines, and one inside a line for
 * any part of that line. All white space counts as the same, so that a page can wrap a long line.
 */
export function showsOutput(shown: string, output: string) {
  const word = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", ".*");
  const passages = shown.split(/^ *…$/m).map((passage) => passage.trim().split(/\s+/).map(word).join("\\s+"));
  const anyLines = "(?<!\\S(?=\\S))[^]*?(?<!\\S(?=\\S))"; // It neither starts nor ends inside a word.
  return new RegExp(`^${passages.join(anyLines)}$`).test(output.trim());
}
