"""The `firl` command, its plots and the benchmarks."""
