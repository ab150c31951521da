// The argument `bucket` of `backup` and `restoreFrom`.

import { dnsSubdomain, type Rule } from "../../../core/names";
import { object, refined, type Shape, text } from "../../../core/shape";
import { hasUnknown, isObject } from "../../../util/json";

export interface Bucket {
  url: string;
  endpoint?: string;
  region?: string;
  account?: string;
  secretName?: string;
  serviceAccountName?: string;
  image?: string;
}

export type Scheme = "s3" | "gs" | "azblob";

/** `path` is the bucket's name and the folder in it. */
export function splitUrl(url: string): { scheme: Scheme; path: string } {
  const [scheme, ...rest] = url.split("://");
  return { scheme: scheme as Scheme, path: rest.join("://") };
}

/** What decides where the files are, whoever reads them. */
export function locationOf({ url, endpoint = "", account = "" }: Bucket): string[] {
  return [url, endpoint, account];
}

export function isObjectPath(path: string): boolean {
  return !/\p{Cc}/u.test(path) && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

// Neither rule repeats the text, which may hold a password.
const NO_CREDENTIALS = "Credentials belong in the Secret that secretName names.";

const bucketUrl: Rule = (url) =>
  /^(s3|gs|azblob):\/\/[a-z0-9][-\w.]*(\/[^?]*)?$/.test(url) && isObjectPath(splitUrl(url).path.replace(/\/$/, ""))
    ? undefined
    : `must be "s3://BUCKET", "gs://BUCKET" or "azblob://CONTAINER", and may go on with a path that has no "?", "..", or "//". ${NO_CREDENTIALS}`;

const endpointUrl: Rule = (url) =>
  /^https?:\/\/[-\w.:[\]]+(\/[-\w./]*)?$/.test(url) && URL.canParse(url)
    ? undefined
    : `must be a URL such as "https://s3.example.com:9000", without a user, a password or a query. ${NO_CREDENTIALS}`;

const plainName: Rule = (name) => (/^[-\w]+$/.test(name) ? undefined : 'must be made of letters, digits, "-" and "_".');

export const bucketShape: Shape = refined(
  object(
    {
      url: refined(text(bucketUrl), (url) => (typeof url === "string" ? url.replace(/\/$/, "") : url)),
      endpoint: text(endpointUrl),
      region: text(plainName),
      account: text(plainName),
      secretName: text(dnsSubdomain),
      serviceAccountName: text(dnsSubdomain),
      image: text(),
    },
    ["url"],
  ),
  (value, fault) => {
    if (!isObject(value)) return value;
    if ((value.secretName === undefined) === (value.serviceAccountName === undefined))
      fault("needs either secretName, for a Secret with keys, or serviceAccountName, for a workload identity.");
    if (typeof value.url !== "string" || hasUnknown(value.url) || bucketUrl(value.url)) return value;
    const { scheme } = splitUrl(value.url);
    if (scheme !== "s3" && value.region !== undefined) fault('takes a region only with an "s3://" URL. Remove it.');
    if (scheme !== "azblob" && value.account !== undefined)
      fault('takes an account only with an "azblob://" URL. Remove it.');
    if (scheme === "azblob" && value.account === undefined)
      fault("needs account, the name of Azure's storage account.");
    return value;
  },
);
