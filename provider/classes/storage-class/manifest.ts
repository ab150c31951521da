import type { StorageClassObject } from "../../kube/objects";
import { classManifest } from "../manifest";
import { DEFAULT_MARKS } from "./default-class";
import { STORAGE_CLASS } from "./fields";

export const {
  read: readClass,
  render: renderClass,
  patch: patchClass,
} = classManifest<StorageClassObject>(STORAGE_CLASS, DEFAULT_MARKS);
