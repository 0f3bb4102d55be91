# The forward model: the polynomial of one member, at x = 0 to 9.
BEGIN {
  # Stands in for a simulator that now and then does not converge.
  if ((7 * ENVIRON["member"] + 13 * ENVIRON["iter"]) % 31 == 0) {
    print "the solver did not converge" >"/dev/stderr"
    exit 1
  }
  for (x = 0; x < 10; x++) printf "%.8g\n", ENVIRON["a"] * x * x + ENVIRON["b"] * x + ENVIRON["c"]
}
