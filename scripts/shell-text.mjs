// A shell or Python source is imported as text. It has to stand alone where it runs, so a line `. ./other.sh` becomes that file.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";

export function shellText(path) {
  return readFileSync(path, "utf8").replace(/^\. (\.\.?\/[\w/-]+\.sh)\n/gm, (_, name) =>
    shellText(join(dirname(path), name)).replace(/^# shellcheck .*\n/, ""),
  );
}

export const shellPlugin = {
  name: "shell-as-text",
  setup: (build) =>
    build.onLoad({ filter: /\.(sh|py)$/ }, ({ path }) => ({ contents: shellText(path), loader: "text" })),
};
