import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const root = join(__dirname, "../..");
const read = (path: string) => readFileSync(join(root, path), "utf8");
const pages = ["README.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)];

function anchorsOf(page: string) {
  const headings = read(page).match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((text) =>
    text
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

test("every link leads to a file, and to a heading in it", () => {
  const broken = pages.flatMap((page) =>
    [...read(page).matchAll(/\]\(([^):#]*)(?:#([^)]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  expect(pages.slice(1).filter((page) => !read("README.md").includes(`](${page}`))).toEqual([]);
});

test("every message in the troubleshooting page is one that the code has", () => {
  const source = (readdirSync(join(root, "provider"), { recursive: true }) as string[])
    .filter((path) => path.endsWith(".ts"))
    .map((path) => read(`provider/${path}`))
    .join("\n");
  const [ours] = read("docs/troubleshooting.md").split("## Pulumi");
  const messages = (ours.match(/^\| `[^|]+/gm) ?? []).flatMap((cell) => cell.split("`").filter((_, i) => i % 2 === 1));
  expect(messages).not.toEqual([]);
  expect(messages.filter((message) => !source.includes(message))).toEqual([]);
});
