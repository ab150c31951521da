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
  discard: "**erase**",
  refuse: "**refused**",
  record: "state only",
  none: "no diff",
};

/** The other etcd resources only name the fields that they share with this one. */
const MODEL = {
  type: "EtcdLockserver",
  link: "etcd-lockserver.md#arguments",
  for: ["VitessLockserver", "EtcdCluster"],
};

function defaultOf({ path, required, kept, default: value }: Field): string | undefined {
  if (path === "metadata.name") return "by default the resource's name";
  if (path === "metadata.namespace" && value) return "by default [the stack's or the context's](programs.md)";
  if (required) return "required";
  if (kept) return `default \`${JSON.stringify(kept.initial([], {}))}\` at creation, then what it has`;
  return value === undefined ? undefined : `default \`${JSON.stringify(value)}\``;
}

const typeOf = (field: Field): string => [field.shape.type, defaultOf(field)].filter(Boolean).join("; ");
const changeOf = ({ effect, consequence }: Field): string[] => [EFFECTS[effect], consequence];
const namesOf = (fields: readonly Field[]): string => fields.map(({ path }) => `\`${path}\``).join(", ");
const entryOf = (field: Field): string => [field.path, typeOf(field), ...changeOf(field)].join("\n");

type Group = [Field, ...Field[]];

/** The groups are in the order of their first fields. */
function groupsOf(fields: readonly Field[], keyOf: (field: Field) => string): Group[] {
  return [...new Set(fields.map(keyOf))].map((key) => fields.filter((field) => keyOf(field) === key) as Group);
}

/** Fields that change in the same way share a row, and those of one type and default share a line in it. */
function tableOf(fields: readonly Field[]): string {
  const rows = groupsOf(fields, (field) => changeOf(field).join("\n")).map((row) => [
    groupsOf(row, typeOf)
      .map((line) => `${namesOf(line)}: ${typeOf(line[0])}`)
      .join("<br> "),
    ...changeOf(row[0]),
  ]);
  return markdownTable(["Field and type", "On change", "Consequence"], rows);
}

function sectionOf({ type, fields }: FieldTable): string {
  const model = RESOURCES.find(({ table }) => table.type === MODEL.type);
  if (!model || !MODEL.for.includes(type)) return tableOf(fields);
  const entries = new Set(model.table.fields.map(entryOf));
  const shared = fields.filter((field) => entries.has(entryOf(field)));
  const own = fields.filter((field) => !shared.includes(field));
  return `${tableOf(own)}\n\nThese fields are [the same as an \`${MODEL.type}\`'s](${MODEL.link}): ${namesOf(shared)}.`;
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
    () => `${start}\n\n${sectionOf(table)}\n\n`,
  );
  if (fresh === text) continue;
  if (process.argv.includes("--check")) stale.push(table.type);
  else writeFileSync(page, fresh);
}
if (stale.length > 0) {
  console.error(`The field tables of ${stale.join(", ")} are stale. Run: npm run docs`);
  process.exitCode = 1;
}
