/** Expands the notation of Slurm and Flux: `a[01-03,7],b[1-2]x[3-4],c`. */
export function expandHostList(list: string): string[] {
  return (list.trim().match(/(?:[^,[]|\[[^\]]*\])+/g) ?? []).flatMap(expandName);
}

function expandName(name: string): string[] {
  const [, before, ranges, after = ""] = /^([^[]*)\[([^\]]*)\](.*)$/.exec(name) ?? [];
  if (ranges === undefined) return [name];
  const endings = expandName(after);
  return ranges.split(",").flatMap((range) => {
    const [from = "", to = from] = range.split("-");
    return Array.from({ length: Number(to) - Number(from) + 1 }, (_, at) =>
      endings.map((ending) => before + String(Number(from) + at).padStart(from.length, "0") + ending),
    ).flat();
  });
}

/** Expands Slurm's counts for each node: `8(x3),4`. */
export function expandCounts(list: string): number[] {
  return [...list.matchAll(/(\d+)(?:\(x(\d+)\))?/g)].flatMap(([, count, times = 1]) =>
    Array.from({ length: Number(times) }, () => Number(count)),
  );
}
