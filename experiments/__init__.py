"""Studies and benchmarks. Run each with `python -m experiments.NAME` from the top of the checkout."""
