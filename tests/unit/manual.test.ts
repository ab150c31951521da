import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "../../dev/sandbox/root";
import { PAGES, read } from "../manual/pages";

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
  const broken = PAGES.flatMap((page) =>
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
  expect(PAGES.slice(1).filter((page) => !read("README.md").includes(`](${page}`))).toEqual([]);
});

test("every message in the troubleshooting page is one that the code has", () => {
  const source = (readdirSync(join(root, "provider"), { recursive: true }) as string[])
    .filter((path) => path.endsWith(".ts"))
    .map((path) => read(`provider/${path}`))
    .join("\n");
  const [ours] = read("docs/reference/troubleshooting.md").split("## Pulumi");
  const messages = (ours.match(/^\| `[^|]+/gm) ?? []).flatMap((cell) => cell.split("`").filter((_, i) => i % 2 === 1));
  expect(messages).not.toEqual([]);
  expect(messages.filter((message) => !source.includes(message))).toEqual([]);
});
