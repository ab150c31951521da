import { idOf } from "../../core/common-fields";
import { count } from "../../util/wording";
import { printable } from "../command";
import { type Examination, type Lockserver, problemsIn } from "./examine";
import type { Finding } from "./finding";

export function renderText(examination: Examination): string {
  const { findings, lockservers, claimsChecked, unreadable } = examination;
  const problems = problemsIn(examination).length;
  const found = problems === 0 ? "no problems" : count(problems, "problem");
  const skipped = unreadable.length > 0 ? " Some checks were skipped." : "";
  const paragraphs = [
    ...alike(findings).map(findingText),
    ...(lockservers.length > 0 ? [["Lockservers:", ...lockservers.flatMap(lockserverLines)].join("\n")] : []),
    `Checked ${count(claimsChecked, "claim")} and found ${found}.${skipped}`,
  ];
  return `${printable(paragraphs.join("\n\n"))}\n`;
}

/** The claims of one workload mostly share one cause, which is said once. */
function alike(findings: readonly Finding[]): Finding[][] {
  const groups = new Map<string, Finding[]>();
  for (const finding of findings) {
    const key = `${finding.problem}\n${finding.fix}`;
    groups.get(key)?.push(finding) ?? groups.set(key, [finding]);
  }
  return [...groups.values()];
}

function findingText(group: readonly Finding[]): string {
  const heads = group.map(
    ({ severity, object }) => `${severity}: ${object ? `${object.kind} ${idOf(object)}` : "cluster"}`,
  );
  // A command ends its line, so a fix can have several.
  const body = [group[0]?.problem.replaceAll("\n", " "), ...`Fix: ${group[0]?.fix}`.split("\n")].map(
    (text) => `  ${text}`,
  );
  return [...heads, ...body].join("\n");
}

function lockserverLines(lockserver: Lockserver): string[] {
  const { kind, role, asked, claims } = lockserver;
  return [
    `  ${kind} ${idOf(lockserver)} (${role}) asks for ${asked}${claims.length > 0 ? "" : " and has no claims"}`,
    ...claims.map(
      ({ name, requested, capacity }) => `    ${name}: requests ${requested}, has ${capacity ?? "no volume"}`,
    ),
  ];
}
