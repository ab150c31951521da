import type { Kube } from "../kube";
import type { Claim } from "../view";

export const RESIZE_CONDITIONS = ["Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError"];

/** A part of a claim's status, as external-resizer or the kubelet writes it. */
export interface Report {
  status: object;
  /** The message of each condition that is to be true, by type. */
  conditions: Record<string, string | undefined>;
}

/** Writes the reports on one kind of change, which has these types of condition. */
export class Reporter {
  /** The last report on each claim, by its UID. */
  private readonly reported = new Map<string | undefined, string>();

  constructor(
    private readonly kube: Kube,
    private readonly types: readonly string[],
  ) {}

  /** Writes a report once, and gives the claim as it then is. */
  async write(claim: Claim, report: Report | undefined): Promise<Claim> {
    const content = JSON.stringify(report);
    if (!report || this.reported.get(claim.metadata?.uid) === content) return claim;
    const conditions = [
      ...(claim.status?.conditions ?? []).filter(({ type }) => !this.types.includes(type)),
      ...Object.entries(report.conditions).map(([type, message]) => ({
        type,
        status: "True",
        message,
        lastTransitionTime: new Date(),
      })),
    ];
    const stored = await this.kube.patchStatus("PersistentVolumeClaim", claim, { ...report.status, conditions });
    this.reported.set(claim.metadata?.uid, content);
    return stored;
  }
}
