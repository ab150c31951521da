import { stripVTControlCharacters } from "node:util";
import { count } from "../../util/wording";
import { driftOf } from "./drift";
import { withoutCredentials } from "./masking";
import { ACTIONS, DATA_LOSS_KINDS, GATES, type Message, type Report } from "./model";
import { type Preview, parseUrn } from "./preview";
import { resourceChanges } from "./resources";
import { type History, historiesOf, isRefreshOnly } from "./steps";

export interface Circumstances {
  id?: string;
  commit?: string;
  /** Reasons, from outside the document, not to trust it. */
  failures: string[];
}

export function buildReport(preview: Preview, { id: givenId, commit, failures }: Circumstances): Report {
  const histories = historiesOf(preview.steps ?? []);
  const resources = resourceChanges(histories);
  const errors = errorsOf(preview, failures);
  const unlisted = unlistedOps(preview, histories);
  const changes = resources.length > 0 || unlisted.size > 0;
  const status = errors.length > 0 ? "failed" : changes ? "changes" : "no-changes";
  const trips = GATES.filter(
    (gate) =>
      unlisted.has(gate) || resources.some((one) => (gate === "data-loss" ? one.dataLoss : one.action === gate)),
  );
  const kinds = DATA_LOSS_KINDS.filter((kind) => resources.some((one) => one.dataLossKind === kind));
  const urn = preview.steps?.[0]?.urn ?? preview.diagnostics?.find((diagnostic) => diagnostic.urn)?.urn;
  const id = givenId ?? (urn ? parseUrn(urn).stack : "unknown stack");
  const counts = ACTIONS.map((action) => [action, resources.filter((one) => one.action === action).length]);
  const unexplained = [...unlisted].map(([op, amount]) => ({
    text: `Pulumi's summary counts ${count(amount, `${op} step`)} that the preview does not list.`,
  }));
  const report: Report = {
    status,
    id,
    marker: markerFor(id),
    commit,
    ...(isRefreshOnly(histories) && errors.length === 0 && { refreshOnly: true }),
    counts: Object.fromEntries(counts) as Report["counts"],
    labels: [status, ...trips, ...kinds.map((kind) => `data-loss:${kind}`)],
    errors,
    resources,
    drift: histories.flatMap(driftOf).sort((a, b) => (a.urn < b.urn ? -1 : 1)),
    warnings: [...unexplained, ...messages(preview, "warning")],
  };
  return withoutCredentials(report, preview.steps ?? []);
}

/** Encoded, so that no id can close the comment. */
function markerFor(id: string): string {
  const encode = (text: string): string => Buffer.from(text).toString("hex").replace(/../g, "%$&");
  return `<!-- kube-storage-report ${id.replace(/[^\w./-]+|-{2,}/gu, encode)} -->`;
}

function errorsOf(preview: Preview, failures: readonly string[]): Message[] {
  const errors = [...messages(preview, "error"), ...failures.map((text) => ({ text }))];
  if (preview.maybeCorrupt) errors.push({ text: "Pulumi says that the stack's state may be corrupt." });
  if (errors.length === 0 && !preview.changeSummary) {
    errors.push({ text: "The preview has no summary, so it was stopped before its end." });
  }
  const telling = errors.filter(({ text }) => text !== "preview failed");
  return telling.length > 0 ? telling : errors;
}

/** `info` lines are left out: they are whatever the program printed. */
function messages({ diagnostics }: Preview, severity: string): Message[] {
  const unique = new Map<string, Message>();
  for (const { urn, message } of (diagnostics ?? []).filter((diagnostic) => diagnostic.severity === severity)) {
    const text = stripVTControlCharacters(message ?? "")
      .replace(/<\{%[^%]{0,40}%\}>/g, "")
      .replace(/^(error|warning): /, "")
      .trim();
    unique.set(`${urn ?? ""}\n${text}`, urn ? { urn, resource: parseUrn(urn).name, text } : { text });
  }
  return [...unique].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, message]) => message);
}

/** The operations that the engine's summary counts but no step shows. They must still trigger `--fail-on`. */
function unlistedOps({ changeSummary }: Preview, histories: readonly History[]): Map<string, number> {
  const missing = ["create", "update", "replace", "delete"].map((op) => {
    // The summary leaves pending deletes out. That of `pulumi refresh` counts what the refresh found.
    const listed = histories.filter(
      ({ step, refresh, action, isPendingDelete }) => !isPendingDelete && (step ? action : refresh?.op) === op,
    ).length;
    return [op, (changeSummary?.[op] ?? 0) - listed] as const;
  });
  return new Map(missing.filter(([, amount]) => amount > 0));
}
