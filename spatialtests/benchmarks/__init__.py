"""A module per benchmark. `registry` finds every `Benchmark` that a module here defines."""
