import type { Fault } from "../core/fault";
import type { Values } from "../core/field";
import { member, type StringMap, UNKNOWN } from "../util/json";
import { childPath, getAt } from "../util/path";

/** The annotations that make a class of some kind the default. `isDefault` writes the first. */
export class DefaultMarks {
  constructor(readonly keys: readonly string[]) {}

  areOn(annotations: StringMap | undefined): boolean {
    return this.keys.some((key) => annotations?.[key] === "true");
  }

  /** Whether declared values make a class the default. Undefined where they leave that to others. */
  declaredBy(values: Values): boolean | undefined {
    if (typeof values.isDefault === "boolean") return values.isDefault;
    return this.areOn(getAt(values, "metadata.annotations") as StringMap | undefined) || undefined;
  }

  undeclaredBy(values: Values): string[] {
    return this.keys.filter((key) => member(getAt(values, "metadata.annotations"), key) === undefined);
  }

  contradictionsIn(values: Values): Fault[] {
    if (typeof values.isDefault !== "boolean") return [];
    return this.keys
      .filter((key) => {
        const declared = member(getAt(values, "metadata.annotations"), key);
        return declared !== undefined && declared !== UNKNOWN && (declared === "true") !== values.isDefault;
      })
      .map((key) => ({
        path: childPath("metadata.annotations", key),
        message: "is at odds with isDefault. Remove the annotation: isDefault manages it.",
      }));
  }
}
