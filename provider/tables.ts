import type { FieldTable, ResourceType } from "./plan/field";
import { STORAGE_CLASS } from "./storage-class/fields";

export const TABLES = { StorageClass: STORAGE_CLASS } as Record<ResourceType, FieldTable>;
