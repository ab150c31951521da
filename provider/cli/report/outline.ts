// The wording and order of a report, shared by Markdown and text.

import type { DataLoss } from "../../core/impact";
import { equal, type Json } from "../../util/json";
import { capitalised, count, listed } from "../../util/wording";
import { SECRET } from "../credential";
import {
  ACTIONS,
  type Action,
  DATA_LOSS_KINDS,
  type Drift,
  type FieldChange,
  type Message,
  type Report,
  type ResourceChange,
} from "./model";
import { withoutRepeats } from "./repeats";
import { tableOf } from "./subjects";
import { NOT_KNOWN } from "./values";

/** A renderer must treat every part as text from outside. */
export type Line = (string | { code: string } | { strong: string })[];

export interface Item {
  head: Line;
  details: Line[];
  /** Shown as it is, line breaks and all. */
  block?: string;
}

export type SectionName =
  "errors" | "exposure" | "destructive" | "changes" | "adoptions" | "others" | "drift" | "warnings";

export interface Section {
  name: SectionName;
  title: string;
  items: Item[];
}

export interface Outline {
  verdict: Line;
  summary: Line;
  sections: Section[];
}

const MAX_VALUE = 320;
const MAX_MESSAGE = 2000;

const DATA_LOSS_WORDS: Record<DataLoss, { verdict: string; label: string }> = {
  deletion: { verdict: "lose data", label: "losing data" },
  lost: { verdict: "follow a loss of data", label: "data already lost" },
  consent: { verdict: "allow data loss later", label: "allowing data loss later" },
};

export function outlineOf(whole: Report): Outline {
  const report = withoutRepeats(whole);
  const harmless = report.resources.filter(({ destructive }) => !destructive);
  const ours = harmless.filter(({ urn }) => tableOf(urn));
  const section = (name: SectionName, title: string, items: Item[]): Section => ({ name, title, items });
  const sections = [
    section("errors", "Errors", report.errors.map(errorItem)),
    section("exposure", "Who can now connect", report.resources.flatMap(exposureItems)),
    section("destructive", "Destructive changes", report.resources.filter((one) => one.destructive).map(changeItem)),
    section("changes", "Changes", ours.filter(({ action }) => action !== "adopt").map(changeItem)),
    section("adoptions", "Adoptions", ours.filter(({ action }) => action === "adopt").map(changeItem)),
    section("others", "Other providers", harmless.filter(({ urn }) => !tableOf(urn)).map(changeItem)),
    section("drift", "Drift, from the state to the cluster", report.drift.map(driftItem)),
    section("warnings", "Warnings", report.warnings.map(warningItem)),
  ];
  return {
    verdict: [`${verdictOf(report)} for `, code(report.id)],
    summary: [summaryOf(report), ...(report.commit ? [" Previewed at ", code(report.commit), "."] : [])],
    sections: sections.filter(({ items }) => items.length > 0),
  };
}

function verdictOf({ status, labels, refreshOnly, drift }: Report): string {
  if (refreshOnly && status === "no-changes") return drift.length > 0 ? "Drift" : "No drift";
  if (status !== "changes") return status === "failed" ? "Preview failed" : "No changes";
  const kinds = DATA_LOSS_KINDS.filter((kind) => labels.includes(`data-loss:${kind}`));
  const harms = kinds.map((kind) => DATA_LOSS_WORDS[kind].verdict);
  if (labels.includes("exposure")) harms.push("admit more clients");
  const changes =
    kinds.length === 0 && (labels.includes("replace") || labels.includes("delete")) ? "Destructive changes" : "Changes";
  return harms.length > 0 ? `${changes} that ${listed(harms)}` : changes;
}

function summaryOf({ status, counts, drift, warnings, refreshOnly }: Report): string {
  const verb = (action: Action): string => (action === "other" ? "other" : `to ${action}`);
  const planned = ACTIONS.filter((action) => counts[action] > 0).map((action) => `${counts[action]} ${verb(action)}`);
  const calm = !refreshOnly ? "Nothing to do." : drift.length > 0 ? "" : "The refresh found no difference.";
  const nothing = status === "no-changes" ? calm : "";
  return [
    status === "failed" ? "The plan is incomplete, so do not rely on it." : nothing,
    planned.length > 0 ? `${status === "failed" ? "So far: " : ""}${planned.join(", ")}.` : "",
    drift.length > 0 ? `${count(drift.length, "resource has", "resources have")} drifted.` : "",
    warnings.length > 0 ? `${count(warnings.length, "warning")}.` : "",
  ]
    .filter(Boolean)
    .join(" ");
}

function changeItem(change: ResourceChange): Item {
  const { action, dataLossKind, fields, notes } = change;
  const loss = dataLossKind ? `, ${DATA_LOSS_WORDS[dataLossKind].label}:` : "";
  const label = capitalised(action) + loss;
  const causesFirst = fields.toSorted((a, b) => Number(b.forcesReplace) - Number(a.forcesReplace));
  const isNew = action === "create" || action === "adopt";
  // A sentence that several fields share follows the last of them.
  const lastToSay = new Map(causesFirst.map(({ consequence }, i) => [consequence, i]));
  const lines = causesFirst.map((field, i): Line => {
    if (isNew) return field.effect ? [code(field.path), ": ", code(spelt(field.after))] : [code(field.path)];
    const repeats = lastToSay.get(field.consequence) !== i || notes.includes(field.consequence ?? "");
    const consequence = field.consequence && !repeats ? ` ${field.consequence}` : "";
    return [...fieldLine(field), field.forcesReplace ? " forces the replace." : consequence && ".", consequence];
  });
  const noteLines = notes.map((note) => [clip(note, MAX_MESSAGE)]);
  const causes = fields.filter((field) => field.forcesReplace).length;
  // Where nothing is at stake, the edit comes before what follows from it.
  const first = change.destructive ? causes : lines.length;
  const details = [...lines.slice(0, first), ...noteLines, ...lines.slice(first)];
  const place = change.cluster ? [" in ", code(change.cluster)] : [];
  return { head: [{ strong: label }, " ", ...named(change), ...place], details };
}

function exposureItems(change: ResourceChange): Item[] {
  return change.exposure ? [{ head: [...named(change), ": ", { strong: change.exposure }], details: [] }] : [];
}

function driftItem(drift: Drift): Item {
  // A note may be about the passing of time, or about an update that failed.
  const change = drift.notes.length > 0 ? " needs attention" : " was changed outside Pulumi";
  return {
    head: [...named(drift), drift.deleted ? " was deleted outside Pulumi" : change],
    details: [...drift.fields.map(fieldLine), ...drift.notes.map((note) => [clip(note, MAX_MESSAGE)])],
  };
}

function errorItem({ resource, text }: Message): Item {
  return { head: resource ? [code(resource)] : ["The stack"], details: [], block: clip(text, MAX_MESSAGE) };
}

function warningItem({ urn, resource, text }: Message): Item {
  const namesItself = urn !== undefined && tableOf(urn) !== undefined && /^\w+ "/.test(text);
  return { head: [...(resource && !namesItself ? [code(resource), ": "] : []), clip(text, MAX_MESSAGE)], details: [] };
}

function named({ urn, type, name }: ResourceChange | Drift): Line {
  return [tableOf(urn) ? type : code(type), " ", code(name)];
}

function fieldLine({ path, effect, before, after }: FieldChange): Line {
  if (!effect) return [code(path)];
  if (equal(before, after)) return [code(path), " (a hidden value changes)"];
  const [from, to] = [spelt(before), spelt(after)];
  // Long values are shown from just before they part.
  let same = 0;
  while (same < from.length && from[same] === to[same]) same++;
  const skip = same > MAX_VALUE - 40 ? same - 40 : 0;
  const side = (value: Json | undefined, text: string): Line[number] =>
    value === undefined ? "unset" : code(skip > 0 ? `…${text.slice(skip)}` : text);
  return [code(path), ": ", side(before, from), " → ", side(after, to)];
}

function spelt(value: Json | undefined): string {
  return value === SECRET || value === NOT_KNOWN ? value : (JSON.stringify(value) ?? "");
}

function code(text: string): { code: string } {
  return { code: clip(text, MAX_VALUE) };
}

function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "")}…` : text;
}
