# These run on each node of the site's queue that is up.
families:
  every_node:
    family: nightly
    each: { node: { nodes: "*" } }
    host: ${node}

tasks:
  scratch:
    family: every_node
    run: df -Pm "${TMPDIR:-/tmp}"
    metrics:
      free: { match: ' (\d+) +\d+%', unit: MB, reference: 100, lower: 0 }

  gpus:
    family: every_node
    run: test -e /dev/nvidiactl || exit 77; nvidia-smi --list-gpus
    expect: { skip: 77 }
    when: { if: { site: local }, skip: true }
    metrics:
      gpus: { match: ^GPU, take: count }
