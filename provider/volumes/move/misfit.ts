// An owner that creates a claim again during a move may get either reserved volume, whatever class and size it asks for.
// The claim then tells nothing about its volume, so a mark on it says what that was made for. It is a stored format.

import { readJsonMark } from "../../core/declaration";
import { MARK_PREFIX } from "../../core/ownership";
import { annotating, type Write } from "../../core/step";
import { CLAIMS, type Claim, type ClaimSpec, classNameOf } from "../../kube/objects";
import { effectiveSpec, requestOf, sizeOf, withSize } from "../claims";

const MISFIT_MARK = `${MARK_PREFIX}volume-made-for`;

/** The claim's spec, with the class and the size that its volume really has. */
export function provisionedSpec(claim: Claim): ClaimSpec {
  const spec = effectiveSpec(claim);
  const made = readJsonMark(claim, MISFIT_MARK) as ClaimSpec | undefined;
  if (!made || made.volumeName !== spec.volumeName) return spec;
  const size = requestOf(made) > requestOf(spec) ? sizeOf(made) : undefined;
  return withSize({ ...spec, storageClassName: made.storageClassName }, size);
}

/** `earlier` is the claim that had the volume before. */
export function markingMisfit(claim: Claim, earlier: Claim): Write[] {
  const made = provisionedSpec(earlier);
  const { storageClassName, volumeName } = made;
  const fits = classNameOf(claim) === storageClassName && requestOf(claim.spec) >= requestOf(made);
  const mark = JSON.stringify(withSize({ storageClassName, volumeName }, sizeOf(made)));
  return annotating(CLAIMS, claim, { [MISFIT_MARK]: fits ? null : mark });
}
