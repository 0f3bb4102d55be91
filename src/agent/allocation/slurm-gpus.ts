import { expandHostList } from "../../model/host-list.ts";

/** The GPUs in `gpu:a100:2(IDX:0-1),gpu:v100:1(IDX:3),nvme:10`. Some releases give only the indices. */
function countGpus(gres: string): number {
  let total = 0;
  for (const [, spec = "", detail = ""] of gres.matchAll(/(?:^|,)gpu((?::[^:(,]+)*)(?:\(([^)]*)\))?(?=,|$)/g)) {
    const indices = /^IDX:([\d,-]+)$/.exec(detail)?.[1];
    if (indices !== undefined) total += expandHostList(`[${indices}]`).length;
    else total += Number(/^CNT:(\d+)$/.exec(detail)?.[1] ?? /:(\d+)$/.exec(spec)?.[1] ?? 0);
  }
  return total;
}

/** How many GPUs a job has on each node, from `scontrol --details show job`. Its variables tell only of the first. */
export function gpusByHost(details: string, job: string): Map<string, number> {
  // The id of an array's last member also stands for all the others.
  const own = details.split(/^(?=JobId=)/m).find((record) => record.startsWith(`JobId=${job} `)) ?? "";
  const rows = [...own.matchAll(/^\s+Nodes=(\S+) CPU_IDs=.* GRES=(\S*)/gm)];
  if (rows.length === 0) throw new Error(`scontrol lists no nodes for job ${job}`);
  return new Map(
    rows.flatMap(([, hosts = "", gres = ""]) => expandHostList(hosts).map((host) => [host, countGpus(gres)])),
  );
}
