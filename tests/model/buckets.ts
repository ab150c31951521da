// What the containers do that use a bucket. tests/nodes/bucket-scripts.test.ts runs their scripts for real.
import type { Snapshot } from "./tools";

interface Scratch {
  files: Map<string, Snapshot | "corrupt">;
  folder: string;
}

export class Buckets {
  /** By URL, oldest first. Nothing prunes them. */
  readonly objects = new Map<string, Snapshot | "corrupt">();
  /** The URLs of the folders of all series. */
  readonly series = new Set<string>();
  /** The URL of each download. */
  readonly fetched: string[] = [];
  private uploads = 0;

  /** A Secret whose name holds "wrong" is denied. */
  run(
    { name, env }: any,
    [, , , , ...args]: string[],
    { files, folder }: Scratch,
  ): { error?: string; message?: string } {
    const variable = (wanted: string) => env.find((one) => one.name === wanted).value;
    if (env.some(({ valueFrom }) => valueFrom?.secretKeyRef?.name.includes("wrong"))) return { error: "Error: denied" };
    const [url, home] = [variable("STORE_URL"), `${variable("STORE_URL")}/${variable("HOME_FOLDER")}/`];
    const own = [...this.objects.keys()].filter((key) => key.startsWith(home));
    if (name === "upload") {
      const [saved, file, series] = args;
      this.series.add(home + series);
      this.objects.set(`${home}${series}/${this.uploads++}Z-${file}`, files.get(folder + saved));
      return {};
    }
    if (name === "fetch") {
      const isLatest = args[0] === "latest";
      if (isLatest && [...this.series].filter((one) => one.startsWith(home)).length > 1)
        return { error: "Error: ambiguous" };
      const key = isLatest ? own.findLast((one) => !one.includes("-before-")) : `${url}/${args[0]}`;
      if (!this.objects.has(key)) return { error: "Error: there is no file" };
      this.fetched.push(key);
      files.set(folder + args[1].split("/").at(-1), this.objects.get(key));
      return { message: key.slice(url.length + 1) };
    }
    if (args[0].endsWith(".db"))
      return own.some((key) => key.endsWith(`Z-${args[0]}`)) ? {} : { error: "Error: it is no longer there" };
    this.series.add(home + args[0]);
    return {};
  }
}
