// Secrets as the engine holds them: a wrapper around a value, anywhere in a resource's properties.

const SIGNATURE = "4dabf18193072939515e22adb298388d";
const SECRET = "1b47061264138c4ac30d75fd1eb44270";

/** The keys that lead to each secret. */
export type SecretPaths = (string | number)[][];

const isContainer = (value: any) => value !== null && typeof value === "object";
const isWrapped = (value: any) => isContainer(value) && value[SIGNATURE] === SECRET;
const isMap = (value: any) => isContainer(value) && !Array.isArray(value) && !isWrapped(value);
const holdsSecret = (value: any) => isWrapped(value) || (isContainer(value) && Object.values(value).some(holdsSecret));

export const wrap = (value: unknown) => ({ [SIGNATURE]: SECRET, value });

/** A copy of `value` in which `replace` has been applied to each secret. */
function mapSecrets(value: any, replace: (secret: any) => unknown): any {
  if (!isContainer(value)) return value;
  if (isWrapped(value)) return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapSecrets(item, replace));
  return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, mapSecrets(part, replace)]));
}

export const reveal = (value: any): any => mapSecrets(value, (secret) => reveal(secret.value));

/** What a preview prints, and all that can be read in the state without its key. */
export const mask = (value: any): any => mapSecrets(value, () => "[secret]");

export function pathsOfSecrets(value: any, path: SecretPaths[number] = []): SecretPaths {
  if (!holdsSecret(value)) return [];
  if (isWrapped(value)) return [path];
  return Object.keys(value).flatMap((key) => pathsOfSecrets(value[key], [...path, key]));
}

export function wrapAt(value: any, paths: SecretPaths = []): any {
  const at = (part: any, [key, ...rest]: SecretPaths[number]): any => {
    if (key === undefined) return wrap(part);
    if (!isContainer(part) || !Object.hasOwn(part, key)) return part;
    return Object.assign(Array.isArray(part) ? [...part] : { ...part }, { [key]: at(part[key], rest) });
  };
  return paths.reduce(at, value);
}

/** The engine's `annotateSecrets`: what a provider returns under the key of a secret is secret. Lists count as a whole. */
export function annotateSecrets(outs: any, ins: any) {
  if (!outs || !ins) return outs;
  for (const [key, given] of Object.entries(ins)) {
    if (!Object.hasOwn(outs, key)) continue;
    if (isMap(outs[key]) && isMap(given)) annotateSecrets(outs[key], given);
    else if (!isWrapped(outs[key]) && holdsSecret(given)) outs[key] = wrap(outs[key]);
  }
  return outs;
}
