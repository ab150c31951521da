// The field table's rows for a claim's spec.

import type { Field, FieldOptions } from "../core/field";
import { dnsSubdomain, type Rule } from "../core/names";
import { oneOf, quantity, type Shape, set, structure, text } from "../core/shape";

export const SIZE = "resources.requests.storage";
export const ATTRIBUTES_CLASS = "volumeAttributesClassName";

export function discarding<Path extends string>(path: Path, shape: Shape, options: FieldOptions = {}): Field<Path> {
  return {
    path,
    shape,
    effect: "discard",
    consequence: "An existing claim cannot change this, so the claims are replaced and their data is lost.",
    ...options,
  };
}

export function sizeField<Path extends string>(path: Path, within?: string): Field<Path> {
  return {
    path,
    shape: quantity("1Mi"),
    effect: "grow",
    consequence: "Claims grow in place, but cannot shrink: a smaller size loses the data.",
    required: { fix: 'Give each member\'s volume size, such as "20Gi".' },
    within,
  };
}

const filesystemOnly: Rule = (mode) =>
  mode === "Filesystem" ? undefined : 'must be "Filesystem": etcd keeps its data in files.';
export const className: Shape = text((name) => (name === "" ? undefined : dnsSubdomain(name)), { keepEmpty: true });

const attributesClass: Field<typeof ATTRIBUTES_CLASS> = {
  path: ATTRIBUTES_CLASS,
  shape: text(dnsSubdomain),
  effect: "patch",
  consequence:
    "Bound claims switch to the new attributes class in place. If the program never declares it, it is left alone.",
  shared: true,
};

/** The paths are relative to a claim's spec. */
export const CLAIM_FIELDS = [
  sizeField(SIZE),
  discarding("resources.limits.storage", quantity()),
  discarding("storageClassName", className),
  discarding("accessModes", set(oneOf("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany")), {
    default: ["ReadWriteOnce"],
  }),
  discarding("volumeMode", text(filesystemOnly), { default: "Filesystem" }),
  discarding("selector", structure("LabelSelector")),
  discarding("volumeName", text(dnsSubdomain)),
  discarding("dataSource", structure("TypedLocalObjectReference")),
  discarding("dataSourceRef", structure("TypedObjectReference")),
  attributesClass,
] as const;
