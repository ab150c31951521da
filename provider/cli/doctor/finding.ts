import type { Metadata } from "../../core/objects";
import type { Notice } from "../../etcd/shared/notice";
import { shellWord } from "../command";

export const SEVERITIES = ["error", "warning", "info"] as const;

export interface Finding extends Diagnosis {
  /** Absent when the finding is about the whole cluster. */
  object?: { kind: string; namespace?: string; name: string };
}

/** A notice whose `problem` is in whole sentences. */
export type Diagnosis = Notice;

export function about(kind: string, { namespace, name }: Metadata, diagnosis: Diagnosis): Finding {
  const { severity, code, problem, fix } = diagnosis;
  return { severity, code, object: { kind, namespace, name }, problem, fix };
}

/** A command that the user may paste, whatever the names in it hold. */
export function kubectl(...words: string[]): string {
  return ["kubectl", ...words].map(shellWord).join(" ");
}

export function aboutEtcd(kind: string, metadata: Metadata, { severity, code, problem, fix }: Notice): Finding {
  const diagnosis = { severity, code: `etcd-${code}`, problem: `Its etcd ${problem}.`, fix: fix.replaceAll("`", '"') };
  return about(kind, metadata, diagnosis);
}
