import { Type } from "js-yaml";

/** The `<<` key. Of js-yaml's schemas only the default one has it, and that one also reads 2024-01-01 as a date. */
export const MERGE_KEY = new Type("tag:yaml.org,2002:merge", {
  kind: "scalar",
  resolve: (data: unknown) => data === "<<",
});
