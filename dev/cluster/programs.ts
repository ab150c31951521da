// Fetches what the nodes run. Debian's packages are only unpacked, so nothing is installed and no service starts.
import { mkdirSync, readdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { machine } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { findOnPath, installTools } from "../sandbox/conda";
import { installOnce } from "../sandbox/install";
import { findS3Programs } from "../sandbox/s3";
import type { Tools } from "../sandbox/tools";
import type { Programs } from "./layout";
import { run } from "./run";

const PACKAGES = [
  "acl",
  "attr",
  "busybox-static",
  "catatonit",
  "containerd",
  "containernetworking-plugins",
  "iproute2",
  "iptables",
  "rsync",
  "runc",
  "sqlite3",
  "xfsprogs",
];

const IPTABLES = ["iptables", "ip6tables"].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);

export async function findPrograms(tools: Tools, kubernetes: string): Promise<Programs> {
  const conda = await installTools([`kubernetes-node=${kubernetes}`, "coredns"]);
  const debian = await installOnce(`debian_${PACKAGES.join("_")}`, unpack);
  const folders = (...paths: string[]): string[] =>
    ["usr", ""].flatMap((top) => paths.map((path) => join(debian, top, path)));
  const libraries = `lib/${machine()}-linux-gnu`;
  const own = [join(debian, "alternatives"), ...folders("bin", "sbin"), conda, dirname(tools.apiServer)];
  const env = {
    PATH: [...own, "/usr/bin", "/usr/sbin", "/bin", "/sbin"].join(delimiter),
    LD_LIBRARY_PATH: folders(libraries).join(delimiter),
    XTABLES_LIBDIR: join(debian, "usr", libraries, "xtables"),
  };
  return { debian, env, helm: join(await installTools(["kubernetes-helm"]), "helm"), s3: await findS3Programs() };
}

/** apt gets lists and a cache of its own. It also fetches the libraries that this machine lacks. */
async function unpack(folder: string): Promise<void> {
  if (!findOnPath("apt-get"))
    throw new Error("The cluster takes containerd and its helpers from Debian, so it needs apt-get.");
  process.stderr.write(`Unpacking ${PACKAGES.join(", ")} from Debian into .tools/\n`);
  const apt = join(folder, "apt");
  for (const path of ["lists/partial", "archives/partial"]) mkdirSync(join(apt, path), { recursive: true });
  const settings = [
    `Dir::State::Lists "${apt}/lists";`,
    `Dir::Cache "${apt}";`,
    'Debug::NoLocking "true";',
    'APT::Sandbox::User "root";',
    "#clear APT::Update;",
  ];
  writeFileSync(join(apt, "settings"), `${settings.join("\n")}\n`);
  const aptGet = (...args: string[]): Promise<string> => run("apt-get", "-c", join(apt, "settings"), "-qy", ...args);
  await aptGet("update");
  await aptGet("install", "--download-only", "--reinstall", "--no-install-recommends", ...PACKAGES);
  for (const file of readdirSync(join(apt, "archives")).filter((name) => name.endsWith(".deb")))
    await run("dpkg-deb", "--extract", join(apt, "archives", file), folder);
  rmSync(apt, { recursive: true });
  mkdirSync(join(folder, "alternatives"));
  for (const name of IPTABLES) symlinkSync("../usr/sbin/xtables-nft-multi", join(folder, "alternatives", name));
}
