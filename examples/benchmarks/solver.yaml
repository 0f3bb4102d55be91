# Builds a Poisson solver once for each compiler option, and runs each build over several sizes.
families:
  solver:
    cwd: out/${opt}
    each: { opt: [O0, O2] }

tasks:
  build:
    family: solver
    stage: { poisson.c: poisson.c }
    run: cc "-$opt" -o poisson poisson.c -lm
    outputs: poisson

  solve:
    family: [solver, nightly]
    after: build
    table: sizes.csv
    run: for round in 1 2 3; do $LAUNCH ./poisson "$size"; done
    stdout: solve.${size}.log
    expect:
      stdout: ^converged
      not: [nan, inf]
    metrics:
      iterations: { match: 'after (\d+) iterations', reference: "${iterations}", lower: -5%, upper: +5% }
      speed: { match: '(\S+) Mflop/s', take: max, unit: Mflop/s, reference: history, lower: -50% }

  large:
    family: [solver, weekly]
    after: build
    run: $LAUNCH ./poisson 512
    expect: { stdout: ^converged }
    metrics:
      speed: { match: '(\S+) Mflop/s', unit: Mflop/s, reference: history, lower: -25% }
