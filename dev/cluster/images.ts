// Assembles images in the layout of the real ones, since the cluster reaches no registry.
import { createHash } from "node:crypto";
import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { installOnce } from "../sandbox/install";
import { RCLONE_VERSION } from "../sandbox/s3";
import type { ClusterInfo, Programs } from "./layout";
import { run } from "./run";

export const PAUSE_IMAGE = "registry.k8s.io/pause:3.10";
export const BUSYBOX_IMAGE = "busybox:1.37";
/** The name of the image that a move copies with by default. */
export const RSYNC_IMAGE = "instrumentisto/rsync-ssh:alpine3.23-r3";
export const SQLITE_IMAGE = "example.com/sqlite:3";
const ETCD_REPOSITORY = "gcr.io/etcd-development/etcd";
export const DEFAULT_ETCD_IMAGE = `${ETCD_REPOSITORY}:v3.6.14`;

const PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const USERS = { root: 0, nonroot: 65532, nobody: 65534 };

/** Releases before 3.5 have no etcdutl, and cannot raise a revision. */
const ETCDUTL_STAND_IN = `#!/.stand-in/busybox sh
for word; do
  shift
  case $word in --bump-revision=* | --mark-compacted) ;; *) set -- "$@" "$word" ;; esac
done
ETCDCTL_API=3 exec /usr/local/bin/etcdctl "$@"
`;

interface Image {
  tag: string;
  config: object;
  /** The machine's programs, by their paths in the image. */
  programs: Record<string, string>;
  scripts?: Record<string, string>;
  links?: Record<string, string>;
}

const sha256 = (content: string | Buffer): string => createHash("sha256").update(content).digest("hex");

/** Each etcd gets the tag of its own version. The default image has the newest of them that is not newer than its tag. */
export async function assembleImages(
  { debian, env, s3 }: Programs,
  etcds: readonly string[],
): Promise<Pick<ClusterInfo, "archives" | "etcdImage" | "lacksDefaultEtcd">> {
  const busybox = join(debian, "bin/busybox");
  const applets = (await run(busybox, "--list")).split("\n").filter((name) => name !== "busybox");
  const releases = await Promise.all(etcds.map(etcdImageOf));
  const byAge = (a: string, b: string): number => a.localeCompare(b, "en", { numeric: true });
  const nearest = releases
    .sort((a, b) => byAge(a.tag, b.tag))
    .findLast(({ tag }) => byAge(tag, DEFAULT_ETCD_IMAGE) <= 0);
  if (!nearest) throw new Error(`The cluster needs an etcd that is not newer than ${DEFAULT_ETCD_IMAGE}.`);
  const lacksDefaultEtcd = nearest.tag !== DEFAULT_ETCD_IMAGE;
  const standIn = nearest.programs["usr/local/bin/etcdutl"]
    ? {}
    : {
        programs: { ...nearest.programs, ".stand-in/busybox": busybox },
        scripts: { "usr/local/bin/etcdutl": ETCDUTL_STAND_IN },
      };
  const withShell = async (tag: string, ...names: string[]): Promise<Image> => {
    const programs: Image["programs"] = { "bin/busybox": busybox };
    for (const name of names) Object.assign(programs, await withLibraries(join(debian, "usr/bin", name), env));
    const links = Object.fromEntries(applets.map((name) => [`bin/${name}`, "busybox"]));
    return { tag, config: { Env: [PATH], Cmd: ["sh"] }, programs, links };
  };
  // conda-forge's rclone needs no library, but it does need the loader, which comes with any other program.
  const rclone = await withShell(`docker.io/rclone/rclone:${RCLONE_VERSION}`, "sqlite3");
  const images: Image[] = [
    {
      tag: PAUSE_IMAGE,
      config: { User: "65535:65535", Entrypoint: ["/pause", "-P"] },
      programs: { pause: join(debian, "usr/bin/catatonit") },
    },
    await withShell(`docker.io/library/${BUSYBOX_IMAGE}`),
    await withShell(`docker.io/${RSYNC_IMAGE}`, "rsync"),
    await withShell(SQLITE_IMAGE, "sqlite3"),
    {
      ...rclone,
      config: { Env: [PATH, "XDG_CONFIG_HOME=/config"], Entrypoint: ["rclone"], WorkingDir: "/data" },
      programs: { ...rclone.programs, "usr/local/bin/rclone": s3.rclone },
    },
    ...releases,
    ...(lacksDefaultEtcd ? [{ ...nearest, ...standIn, tag: DEFAULT_ETCD_IMAGE }] : []),
  ];
  const archives: string[] = [];
  for (const image of images) {
    const name = `image_${image.tag.split("/").at(-1)}_${sha256(JSON.stringify(image)).slice(0, 8)}`;
    archives.push(join(await installOnce(name, (folder) => writeArchive(image, folder)), "image.tar"));
  }
  return { archives, etcdImage: nearest.tag, lacksDefaultEtcd };
}

/** A program and what it is linked to, by their paths in an image. */
async function withLibraries(program: string, { LD_LIBRARY_PATH }: Programs["env"]): Promise<Image["programs"]> {
  const linked = await run("env", `LD_LIBRARY_PATH=${LD_LIBRARY_PATH}`, "ldd", program);
  const libraries = [...linked.matchAll(/(=> )?(\/\S+)/g)].map(([, isFound, file = ""]) => [
    isFound ? `lib/${basename(file)}` : file.slice(1),
    file,
  ]);
  return { [`usr/bin/${basename(program)}`]: program, ...Object.fromEntries(libraries) };
}

/** Like the real image, it has no shell and no entrypoint. */
async function etcdImageOf(etcd: string): Promise<Image> {
  const version = /etcd Version: (\S+)/.exec(await run(etcd, "--version"))?.[1];
  const present = ["etcd", "etcdctl", "etcdutl"].filter((name) => existsSync(join(dirname(etcd), name)));
  return {
    tag: `${ETCD_REPOSITORY}:v${version}`,
    config: { Env: [PATH], User: "0", WorkingDir: "/var/lib/etcd/", Cmd: ["/usr/local/bin/etcd"] },
    programs: Object.fromEntries(present.map((name) => [`usr/local/bin/${name}`, join(dirname(etcd), name)])),
  };
}

/** An archive of one layer, as `docker save` writes it. */
async function writeArchive({ tag, config, programs, scripts = {}, links = {} }: Image, folder: string): Promise<void> {
  const work = join(folder, "work");
  const at = (path: string): string => {
    const file = join(work, "root", path);
    mkdirSync(dirname(file), { recursive: true });
    return file;
  };
  const lines = (line: (name: string, id: number) => string): string =>
    Object.entries(USERS)
      .map(([name, id]) => `${line(name, id)}\n`)
      .join("");
  writeFileSync(
    at("etc/passwd"),
    lines((name, id) => `${name}:x:${id}:${id}:${name}:/:/sbin/nologin`),
  );
  writeFileSync(
    at("etc/group"),
    lines((name, id) => `${name}:x:${id}:`),
  );
  writeFileSync(at("etc/nsswitch.conf"), "hosts: files dns\n");
  for (const [path, program] of Object.entries(programs)) copyFileSync(program, at(path));
  for (const [path, text] of Object.entries(scripts)) writeFileSync(at(path), text, { mode: 0o755 });
  for (const [path, target] of Object.entries(links)) symlinkSync(target, at(path));
  mkdirSync(at("tmp"));
  await run("chmod", "-R", "a+rX", at("."));
  chmodSync(at("tmp"), 0o1777);
  await run("tar", "-C", at("."), "-cf", join(work, "layer.tar"), ".");

  const rootfs = { type: "layers", diff_ids: [`sha256:${sha256(readFileSync(join(work, "layer.tar")))}`] };
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  writeFileSync(join(work, "config.json"), JSON.stringify({ architecture, os: "linux", config, rootfs }));
  const manifest = [{ Config: "config.json", RepoTags: [tag], Layers: ["layer.tar"] }];
  writeFileSync(join(work, "manifest.json"), JSON.stringify(manifest));
  await run("tar", "-C", work, "-cf", join(folder, "image.tar"), "manifest.json", "config.json", "layer.tar");
  rmSync(work, { recursive: true });
}
