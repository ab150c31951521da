import { dirname } from "node:path";

/** The checkout. Found by package name, because this file runs both from `dev/` (jest) and from `build/dev/`. */
export const root: string = dirname(require.resolve("pulumi-kube-storage/package.json"));
