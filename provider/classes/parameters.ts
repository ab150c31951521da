import { limited, type Shape, stringMap } from "../core/shape";

/** The API server applies the same limits to the parameters of a StorageClass and of a VolumeAttributesClass. */
export const parameters: Shape = limited(
  stringMap((key) => (key === "" ? "must not be empty." : undefined)),
  { kibibytes: 256, entries: 512 },
);
