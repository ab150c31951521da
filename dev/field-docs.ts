// `npm run docs`: fills in the field tables of the reference pages. With --check it only fails if they are stale.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Effect, Field, FieldTable } from "../provider/core/field";
import { RESOURCES } from "../provider/resources";
import { markdownTable } from "./markdown";
import { root } from "./sandbox/root";

const EFFECTS: Record<Effect, string> = {
  patch: "patch",
  roll: "roll",
  grow: "grow",
  replace: "**replace**",
  restore: "restore",
  discard: "**discard**",
  refuse: "**refused**",
  record: "state only",
  none: "no diff",
};

function defaultOf({ path, required, kept, default: value }: Field): string {
  if (path === "metadata.name") return "the resource's name";
  if (required) return "required";
  if (kept) return `\`${JSON.stringify(kept.initial([], {}))}\` at creation, then what it has`;
  return value === undefined ? "" : `\`${JSON.stringify(value)}\``;
}

function tableOf({ fields }: FieldTable): string {
  const rows = fields.map((field) => [
    `\`${field.path}\``,
    field.shape.type,
    defaultOf(field),
    EFFECTS[field.effect],
    field.consequence,
  ]);
  return markdownTable(["Field", "Type", "Default", "On change", "Consequence"], rows);
}

const pages = readdirSync(join(root, "docs/reference")).map((name) => join(root, "docs/reference", name));
const stale: string[] = [];
for (const { table } of RESOURCES) {
  const start = `<!-- fields:${table.type} -->`;
  const page = pages.find((path) => readFileSync(path, "utf8").includes(start));
  if (!page) throw new Error(`No page under docs/ has the line ${start}`);
  const text = readFileSync(page, "utf8");
  const fresh = text.replace(
    new RegExp(`${start}.*?(?=<!-- /fields -->)`, "s"),
    () => `${start}\n\n${tableOf(table)}\n\n`,
  );
  if (fresh === text) continue;
  if (process.argv.includes("--check")) stale.push(table.type);
  else writeFileSync(page, fresh);
}
if (stale.length > 0) {
  console.error(`The field tables of ${stale.join(", ")} are stale. Run: npm run docs`);
  process.exitCode = 1;
}
