// The document that `pulumi preview --json` prints. Every top-level key is left out when it is empty.

import { z } from "zod";
import { parseUrn } from "../../pulumi/urn";
import { isObject, type JsonObject, parseJson } from "../../util/json";
import { Unreadable } from "../input";
import { splitJson } from "../json-text";
import { listOf } from "../list-schema";

const properties = z.custom<JsonObject>(isObject).nullish();
const keys = listOf(z.string()).nullish();

const STATE = z.object({
  urn: z.string().nullish(),
  id: z.string().nullish(),
  custom: z.boolean().nullish(),
  protect: z.boolean().nullish(),
  retainOnDelete: z.boolean().nullish(),
  delete: z.boolean().nullish(),
  external: z.boolean().nullish(),
  pendingReplacement: z.boolean().nullish(),
  hideDiff: keys,
  initErrors: keys,
  inputs: properties,
  outputs: properties,
});

const STEP = z.object({
  op: z.string(),
  urn: z.string(),
  oldState: STATE.nullish(),
  newState: STATE.nullish(),
  diffReasons: keys,
  replaceReasons: keys,
  detailedDiff: properties,
});

const PREVIEW = z.object({
  steps: listOf(STEP).nullish(),
  diagnostics: listOf(
    z.object({ urn: z.string().nullish(), message: z.string().nullish(), severity: z.string().nullish() }),
  ).nullish(),
  changeSummary: z
    .custom<Record<string, number>>((counts) => isObject(counts) && Object.values(counts).every(Number.isFinite))
    .nullish(),
  maybeCorrupt: z.boolean().nullish(),
});

export type State = z.infer<typeof STATE>;
export type Step = z.infer<typeof STEP>;
export type Preview = z.infer<typeof PREVIEW>;

const RIGHT_INPUT = 'Give the standard output of "pulumi preview --json".';

/** How the document starts, whichever of its keys is the first. */
const OPENING = /\{\s*"(config|steps|diagnostics|duration|changeSummary)"\s*:/;

/** Pulumi passes on what a policy pack prints, ahead of its own document. This gives the text from that document on. */
export function withoutPreamble(text: string): string {
  const start = text.search(OPENING);
  if (start <= 0 || text.slice(0, start).trim() === "") return text;
  // Accept the match only if no text follows its document. Otherwise it was an object nested in other JSON.
  const { parts, rest } = splitJson(text.slice(start));
  return parts.length === 0 || (parts.length === 1 && rest === "") ? text.slice(start) : text;
}

export function parsePreview(text: string): Preview {
  if (text.trim() === "") throw new Unreadable("is empty, so Pulumi stopped before the preview. See its log.");
  const { parts, rest } = splitJson(text);
  const document = parseJson(parts[0] ?? "");
  if (isObject(document) && "sequence" in document) {
    throw new Unreadable(`is an event stream. Unset PULUMI_ENABLE_STREAMING_JSON_PREVIEW. ${RIGHT_INPUT}`);
  }
  if (parts.length === 0 && rest.startsWith("{")) throw new Unreadable("is cut off. Run the preview again.");
  if (!isObject(document) || parts.length > 1 || rest !== "") {
    const fix = OPENING.test(text)
      ? "Something else, such as a policy pack or redirected standard error, has printed into it. Keep only the preview."
      : `${RIGHT_INPUT} Save it as UTF-8.`;
    throw new Unreadable(`is not one JSON object. ${fix}`);
  }
  if ("result" in document || "summary" in document) {
    throw new Unreadable(`comes from --output json, which has no properties. ${RIGHT_INPUT}`);
  }
  if (!["duration", "config", ...Object.keys(PREVIEW.shape)].some((key) => key in document)) {
    throw new Unreadable(`is not a preview. ${RIGHT_INPUT}`);
  }
  const result = PREVIEW.safeParse(document);
  if (result.success) return result.data;
  throw new Unreadable(`is not a preview: ${result.error.issues[0]?.path.join(".")} has the wrong type.`);
}

export function isRootStack(urn: string): boolean {
  return parseUrn(urn).type === "pulumi:pulumi:Stack";
}
