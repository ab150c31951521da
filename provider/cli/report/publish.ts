// From Pulumi's output to a printed report and an exit code.

import { Refusal } from "../../core/fault";
import { listed } from "../../util/wording";
import { EXIT, type Host, say } from "../command";
import { Unreadable } from "../input";
import { buildReport, type Circumstances } from "./build";
import { blindSpots, defaultConditions, tripped } from "./gate";
import { renderMarkdown } from "./markdown";
import type { Report } from "./model";
import type { Settings } from "./options";
import { outlineOf } from "./outline";
import { type Preview, parsePreview, withoutPreamble } from "./preview";
import { renderText } from "./text";

export interface Source {
  /** A file's path, or what else messages call the text. */
  name: string;
  /** Throws `Unreadable`. */
  read(): Promise<string>;
  /** What is known to have gone wrong, such as Pulumi's exit code. */
  failures: string[];
  /** What this process has run itself, with every flag that the gates need. */
  ran?: "preview" | "refresh";
}

const FORMATS = {
  markdown: (report: Report, maxBytes: number): string => renderMarkdown(outlineOf(report), report.marker, maxBytes),
  text: (report: Report): string => renderText(outlineOf(report)),
  json: (report: Report): string => `${JSON.stringify(report, null, 2)}\n`,
};

export async function publish(source: Source, settings: Settings, host: Host): Promise<number> {
  const { preview, unreadable } = await read(source, host);
  const failures = [...unreadable, ...source.failures];
  const report = reportOf(preview, {
    id: settings.id,
    commit: settings.commit,
    failures,
    isRefresh: source.ran === "refresh",
  });
  const conditions = settings.failOn ?? defaultConditions(report);
  const unseen = report.status === "failed" || source.ran ? [] : blindSpots(conditions, preview, report);
  const warnings = [...unseen.map((text) => ({ text })), ...report.warnings];
  host.stdout.write(FORMATS[settings.format]({ ...report, warnings }, settings.maxBytes));

  const end = (code: number, message: string): number => {
    say(host, "error", message);
    return code;
  };
  if (report.status === "failed")
    return end(EXIT.failed, failures[0] ?? "The preview failed. The report has the errors.");
  const found = tripped(conditions, report);
  if (found.length > 0) {
    const what = found.includes("drift") ? "what" : "changes that";
    return end(EXIT.forbidden, `The preview has ${what} --fail-on forbids: ${listed(found)}.`);
  }
  if (unseen[0]) return end(EXIT.failed, `${unseen[0]} For a report without a gate, give --fail-on none.`);
  const differs = report.refreshOnly ? report.drift.length > 0 : report.status === "changes";
  return settings.detailedExitCode && differs ? EXIT.found : EXIT.ok;
}

/** Unreadable input still gets a report, so that it replaces the comment of an earlier, better run. */
async function read(source: Source, host: Host): Promise<{ preview: Preview; unreadable: string[] }> {
  try {
    const text = await source.read();
    const document = withoutPreamble(text);
    const preview = parsePreview(document);
    if (document.length < text.length)
      say(host, "note", "The text before the JSON, such as a policy pack prints, is left out.");
    return { preview, unreadable: [] };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { preview: {}, unreadable: [error.in(source.name)] };
  }
}

/** State that this release cannot read, such as that of a later one, makes a failed report too. */
function reportOf(preview: Preview, circumstances: Circumstances): Report {
  try {
    return buildReport(preview, circumstances);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return buildReport({}, { ...circumstances, failures: [...circumstances.failures, error.message] });
  }
}
