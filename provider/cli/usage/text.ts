import { idOf } from "../../core/common-fields";
import { bytesOf, formatBytes } from "../../util/quantity";
import { count, someOf } from "../../util/wording";
import { printable } from "../command";
import type { ClassUsage } from "./by-class";

type Row = [kind: string, name: string, size: string | undefined, remark: string];

export function renderText(usages: readonly ClassUsage[], namespace: string | undefined): string {
  const paragraphs = usages.map((usage) => [headOf(usage, namespace), ...aligned(rowsOf(usage))].join("\n"));
  return `${printable(paragraphs.join("\n\n") || "There are no classes, claims or templates.")}\n`;
}

function headOf(usage: ClassUsage, namespace: string | undefined): string {
  const { name, exists, isDefault } = usage;
  const remark = isDefault ? " (default)" : exists === false ? " (does not exist)" : "";
  return `${name ? name + remark : "(no class)"}: ${summaryOf(usage, namespace)}`;
}

function summaryOf(usage: ClassUsage, namespace: string | undefined): string {
  const { exists, isDefault, claims, templates, moving } = usage;
  const total = formatBytes(claims.reduce((sum, { size }) => sum + bytesOf(size), 0n));
  const parts = [
    claims.length > 0 && `${count(claims.length, "claim")} (${total})`,
    templates.length > 0 && count(templates.length, "template"),
    moving.length > 0 && count(moving.length, "unfinished move"),
  ].filter(Boolean);
  if (parts.length > 0) return parts.join(", ");
  if (namespace) return `nothing in the namespace ${namespace} uses it`;
  if (isDefault) return "nothing uses it, but new claims that name no class get it";
  return exists ? "nothing uses it, so it can be retired" : "nothing uses it";
}

function rowsOf({ claims, templates, kept, moving }: ClassUsage): Row[] {
  return [
    ...claims.map((claim): Row => {
      const users = someOf(claim.usedBy.map(({ kind, name }) => `${kind} ${name}`)) || "no pod uses it";
      return ["claim", idOf(claim), claim.size, claim.phase === "Bound" ? users : `${users} (${claim.phase})`];
    }),
    ...templates.map(({ namespace, statefulSet, name, size, byDefault }): Row => {
      const remark = `StatefulSet ${statefulSet}${byDefault ? " (names no class)" : ""}`;
      return ["template", idOf({ namespace, name }), size, remark];
    }),
    ...moving.map((id): Row => ["moving", id, "", 'see "kube-storage doctor"']),
    ...kept.map(({ name, size, claim, keptBy, free }): Row => {
      const origin = keptBy === "move" ? `left by a move of ${claim}` : `an etcd's data, from ${claim}`;
      return ["kept", name, size, `${origin}\n    To delete it with its disk: ${free}`];
    }),
  ];
}

function aligned(rows: readonly Row[]): string[] {
  const widthOf = (column: number): number => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const [kinds, names, sizes] = [widthOf(0), widthOf(1), widthOf(2)];
  return rows.map(
    ([kind, name, size = "", remark]) =>
      `  ${kind.padEnd(kinds)}  ${name.padEnd(names)}  ${size.padStart(sizes)}  ${remark}`,
  );
}
