import type { ResourceType } from "../../core/field";

export const TYPE_PREFIX = "pulumi-nodejs:dynamic/kube-storage:";

/**
 * The provider text that Pulumi keeps in state and runs for refresh and destroy. It only finds the installed package,
 * so an upgrade needs no update. Written out, because Pulumi's closure serialiser loads the TypeScript compiler and
 * its output varies with the SDK. `createRequire` also resolves the package from inside its own repository.
 */
export function stubFor(type: ResourceType): string {
  return `exports.handler = () => require("module").createRequire(process.cwd() + "/")("pulumi-kube-storage/runtime").provider("${type}");`;
}
