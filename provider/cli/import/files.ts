import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { isObject, type JsonObject, parseJson } from "../../util/json";
import type { Host } from "../command";
import { fileError, MEBIBYTE, readText, Unreadable } from "../input";
import { splitJson } from "../json-text";
import type { Found } from "./found";
import type { Reading, Selection } from "./manifests";
import type { Tracked } from "./terraform-state";

interface FileContents {
  classes: Found[];
  tracked: Tracked[];
}

const EXTENSIONS = /\.(ya?ml|json|tfstate)$/i;

/** The classes stay in memory until the module is written, and their strings keep the text of a manifest there too. */
const MAX_CLASS_CHARACTERS = 8 * MEBIBYTE;
const MAX_SOURCE_CHARACTERS = 64 * MEBIBYTE;

/** Reads files, folders and standard input. A file that cannot be read is reported, and the others are still read. */
export async function readFiles(paths: string[], host: Host, selection: Selection): Promise<FileContents> {
  const contents: FileContents[] = [];
  const kept = { classes: 0, sources: 0 };
  const keep = (text: string, file: string): void => {
    const { classes, tracked } = readContents(text, { ...selection, file });
    const next = { classes: kept.classes, sources: kept.sources + (classes.length > 0 ? text.length : 0) };
    for (const one of [...classes.map(({ values }) => values), ...tracked]) {
      next.classes += JSON.stringify(one).length;
      if (next.classes > MAX_CLASS_CHARACTERS) throw tooMuch("the classes", MAX_CLASS_CHARACTERS);
    }
    if (next.sources > MAX_SOURCE_CHARACTERS) throw tooMuch("the manifests with classes", MAX_SOURCE_CHARACTERS);
    Object.assign(kept, next);
    contents.push({ classes, tracked });
  };
  const visit = async (path: string): Promise<void> => {
    try {
      const inside = path === "-" ? undefined : entriesOf(path);
      if (inside) for (const entry of inside) await visit(entry);
      else keep(await readText(path, host), path);
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      selection.tell("error", error.in(path));
    }
  };
  for (const path of new Set(paths)) await visit(path);
  return { classes: contents.flatMap((file) => file.classes), tracked: contents.flatMap((file) => file.tracked) };
}

function tooMuch(what: string, limit: number): Unreadable {
  return new Unreadable(`takes ${what} past the limit of ${limit / MEBIBYTE} MiB together. Import fewer at a time.`);
}

/** Lists a folder, or gives undefined for a file. Links to folders are not followed, so there can be no cycle. */
function entriesOf(path: string): string[] | undefined {
  try {
    if (!statSync(path).isDirectory()) return undefined;
    return readdirSync(path, { withFileTypes: true })
      .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
      .filter((entry) => entry.isDirectory() || EXTENSIONS.test(entry.name))
      .map(({ name }) => join(path, name))
      .sort();
  } catch (error) {
    throw fileError(error);
  }
}

function readContents(text: string, reading: Reading): FileContents {
  if (reading.file.endsWith(".tf")) {
    throw new Unreadable('is Terraform configuration. Give its state, or the output of "terraform show -json".');
  }
  if (/^\s*\/[/*]/.test(text)) throw new Unreadable("starts with a comment that JSON does not allow. Remove it.", 1);
  const state = terraformDocument(text);
  if (state) {
    const { readTerraform } = require("./terraform-state") as typeof import("./terraform-state");
    return { classes: [], tracked: readTerraform(state) };
  }
  const { readManifests } = require("./manifests") as typeof import("./manifests");
  return { classes: readManifests(text, reading), tracked: [] };
}

function terraformDocument(text: string): JsonObject | undefined {
  const keys = ["terraform_version", "format_version", "lineage"];
  if (!/^\s*\{/.test(text) || !keys.some((key) => text.includes(`"${key}"`))) return undefined;
  const { parts, rest } = splitJson(text);
  if (parts.length > 1) return undefined;
  const document = rest === "" ? parseJson(text) : undefined;
  if (!isObject(document)) throw new Unreadable("is not valid JSON. If it was cut off, write the state again.");
  return keys.some((key) => key in document) ? document : undefined;
}
