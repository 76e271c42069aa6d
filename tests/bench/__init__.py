"""The benchmark: pmud beside perf, PAPI and bare system calls."""
