import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "../support/flow.ts";
import { follow, withCommand } from "../support/tutorial.ts";

test.concurrent.for(["ensemble", "cycles"])("the tutorial %s works word for word", (name, { flow, expect }) =>
  follow(`docs/tutorials/${name}.md`, withCommand(flow(null)), expect),
);

test("every link in the manual leads somewhere", ({ expect }) => {
  const pages = ["README.md", ...readdirSync("docs", { recursive: true }).map((path) => `docs/${path}`)].filter(
    (path) => path.endsWith(".md"),
  );
  const anchorsOf = (page) =>
    Array.from(readFileSync(page, "utf8").matchAll(/^#+ (.*)/gm), ([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w\- ]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = pages.flatMap((page) =>
    [...readFileSync(page, "utf8").matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});
