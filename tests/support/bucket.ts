// What a bucket holds, seen through SeaweedFS's own file API, and so through neither S3 nor rclone.
import type { S3Server } from "../../dev/sandbox/s3";

const urlOf = ({ files }: S3Server, path: string) => `${files}/${path.split("/").map(encodeURIComponent).join("/")}`;

/** The paths below a folder, in order. */
export async function objectsIn(s3: S3Server, folder: string): Promise<string[]> {
  const answer = await fetch(`${urlOf(s3, folder)}/?limit=1000`, { headers: { accept: "application/json" } });
  if (answer.status === 404) return [];
  const { Entries }: any = await answer.json();
  const paths = (Entries ?? []).map(async ({ FullPath, Mode }) => {
    const name = FullPath.split("/").at(-1);
    const isFolder = Mode >= 2 ** 31;
    return isFolder ? (await objectsIn(s3, `${folder}/${name}`)).map((below) => `${name}/${below}`) : [name];
  });
  return (await Promise.all<string[]>(paths)).flat().sort();
}

export async function readObject(s3: S3Server, path: string) {
  const answer = await fetch(urlOf(s3, path));
  expect(answer.status).toBe(200);
  return Buffer.from(await answer.arrayBuffer());
}

export async function writeObject(s3: S3Server, path: string, content: Buffer | string) {
  const body = new Uint8Array(Buffer.from(content));
  expect((await fetch(urlOf(s3, path), { method: "PUT", body })).status).toBe(201);
}
