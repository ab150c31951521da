import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { type Kind, type Kinds, type Kube, pathOf } from "./kube";

interface WatchEvent<T> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "ERROR";
  object: T;
}

const keyOf = (name?: string, namespace?: string): string => `${namespace ?? ""}/${name}`;

/** Every object of one kind in all namespaces, kept current by a watch. */
export class Cache<K extends Kind> {
  private objects = new Map<string, Kinds[K]>();
  private stopped = false;
  private hangUp?: () => void;

  constructor(
    private readonly kube: Kube,
    private readonly kind: K,
    private readonly onChange: (object: Kinds[K]) => void = () => {},
  ) {}

  /** Resolves when the first list has arrived. */
  async start(): Promise<this> {
    void this.follow(await this.relist());
    return this;
  }

  stop(): void {
    this.stopped = true;
    this.hangUp?.();
  }

  get(name?: string, namespace?: string): Kinds[K] | undefined {
    return this.objects.get(keyOf(name, namespace));
  }

  all(): Kinds[K][] {
    return [...this.objects.values()];
  }

  private async relist(): Promise<string> {
    type List = { items: Kinds[K][]; metadata: { resourceVersion: string } };
    const { items, metadata } = await this.kube.request<List>("GET", pathOf(this.kind));
    const before = this.all();
    this.objects = new Map(items.map((item) => [keyOf(item.metadata?.name, item.metadata?.namespace), item]));
    for (const object of [...before, ...items]) this.onChange(object);
    return metadata.resourceVersion;
  }

  private async follow(firstVersion: string): Promise<void> {
    for (let version: string | undefined = firstVersion; !this.stopped; version = undefined) {
      try {
        await this.watch(version ?? (await this.relist()));
      } catch {
        await sleep(500, undefined, { ref: false });
      }
    }
  }

  private async watch(version: string): Promise<void> {
    const response = await this.kube.open("GET", `${pathOf(this.kind)}?watch=1&resourceVersion=${version}`);
    const lines = createInterface({ input: response });
    response.on("close", () => lines.close());
    this.hangUp = () => response.destroy();
    if (this.stopped) this.hangUp();
    for await (const line of lines) {
      const { type, object }: WatchEvent<Kinds[K]> = JSON.parse(line);
      if (type === "ERROR") continue; // The server ends the stream next, and we list again.
      const key = keyOf(object.metadata?.name, object.metadata?.namespace);
      if (type === "DELETED") this.objects.delete(key);
      else this.objects.set(key, object);
      this.onChange(object);
    }
  }
}
