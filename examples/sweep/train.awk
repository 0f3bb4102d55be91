# Walks down Rosenbrock's valley, whose lowest point is 0, by gradient descent with momentum.
function loss() { return (1 - x) ^ 2 + 100 * (y - x * x) ^ 2 }
BEGIN {
  x = -1; y = 1
  for (step = 0; step < steps && loss() < 1e6; step++) {
    dx = ENVIRON["momentum"] * dx + ENVIRON["rate"] * (2 * (1 - x) + 400 * x * (y - x * x))
    dy = ENVIRON["momentum"] * dy - ENVIRON["rate"] * 200 * (y - x * x)
    x += dx; y += dy
  }
  printf "loss %.6g\n", loss()
}
