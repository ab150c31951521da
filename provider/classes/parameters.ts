import { limited, type Shape, stringMap } from "../core/shape";

/** The API server validates those of a StorageClass and of a VolumeAttributesClass alike. */
export const parameters: Shape = limited(
  stringMap((key) => (key === "" ? "must not be empty." : undefined)),
  { kibibytes: 256, entries: 512 },
);
