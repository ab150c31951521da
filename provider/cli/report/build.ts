import { stripVTControlCharacters } from "node:util";
import { refusalIn } from "../../pulumi/host/deferred-refusal";
import { parseUrn } from "../../pulumi/urn";
import { count } from "../../util/wording";
import { driftIn, unnamedDrift } from "./drift";
import { withoutCredentials } from "./masking";
import { ACTIONS, DATA_LOSS_KINDS, GATES, type Message, type Report } from "./model";
import type { Preview } from "./preview";
import { resourceChanges } from "./resources";
import { withNamesFromIds } from "./secret-names";
import { type History, historiesOf, isRefreshOnly } from "./steps";

export interface Circumstances {
  id?: string;
  commit?: string;
  /** Reasons, from outside the document, not to trust it. */
  failures: string[];
  /** The document is known to come from `pulumi refresh`. */
  isRefresh?: boolean;
}

const UNEXPLAINED =
  'Pulumi failed the preview without giving the cause in its JSON, as it does for a mandatory policy. Run "pulumi preview" to see the cause.';

export function buildReport(preview: Preview, { id: givenId, commit, failures, isRefresh }: Circumstances): Report {
  const histories = historiesOf((preview.steps ?? []).map(withNamesFromIds), isRefresh);
  const warnings = messages(preview, "warning");
  const refusals = warnings.flatMap((one) => {
    const text = refusalIn(one.text);
    return text === undefined ? [] : [{ ...one, text }];
  });
  const refused = new Set(refusals.map(({ urn }) => urn));
  const resources = resourceChanges(histories, messages(preview, "info")).filter(({ urn }) => !refused.has(urn));
  const errors = [...refusals, ...errorsOf(preview, failures)];
  const refreshOnly = isRefresh || isRefreshOnly(histories);
  const drift = driftIn(preview, histories);
  const unlisted = refreshOnly ? new Map<string, number>() : unlistedOps(preview, histories);
  const changes = resources.length > 0 || unlisted.size > 0;
  const status = errors.length > 0 ? "failed" : changes ? "changes" : "no-changes";
  const trips = GATES.filter(
    (gate) =>
      unlisted.has(gate) || resources.some((one) => (gate === "data-loss" ? one.dataLoss : one.action === gate)),
  );
  const kinds = DATA_LOSS_KINDS.filter((kind) => resources.some((one) => one.dataLossKind === kind));
  const urn = preview.steps?.[0]?.urn ?? preview.diagnostics?.find((diagnostic) => diagnostic.urn)?.urn;
  const parts = urn && parseUrn(urn);
  const id = givenId ?? (parts ? `${parts.project}/${parts.stack}` : "unknown stack");
  const counts = ACTIONS.map((action) => [action, resources.filter((one) => one.action === action).length]);
  const unexplained = [...unlisted].map(([op, amount]) => ({
    text: `Pulumi's summary counts ${count(amount, `${op} step`)} that the preview does not list.`,
  }));
  const report: Report = {
    status,
    id,
    marker: markerFor(id),
    commit,
    ...(refreshOnly && errors.length === 0 && { refreshOnly: true }),
    counts: Object.fromEntries(counts) as Report["counts"],
    labels: [
      status,
      ...trips,
      ...kinds.map((kind) => `data-loss:${kind}`),
      ...(resources.some((one) => one.exposure) ? ["exposure"] : []),
    ],
    errors,
    resources,
    drift: refreshOnly ? [...drift, ...unnamedDrift(preview, drift)] : drift,
    warnings: [...unexplained, ...warnings.filter(({ text }) => refusalIn(text) === undefined)],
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
  const isUnexplained = errors.length > telling.length && telling.length === failures.length;
  return isUnexplained ? [{ text: UNEXPLAINED }, ...telling] : telling;
}

/** A report never quotes an `info` line, which can be whatever the program printed. */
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
    // The summary leaves pending deletes out.
    const listed = histories.filter(({ action, isPendingDelete }) => !isPendingDelete && action === op).length;
    return [op, (changeSummary?.[op] ?? 0) - listed] as const;
  });
  return new Map(missing.filter(([, amount]) => amount > 0));
}
