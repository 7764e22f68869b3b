"""The optimum of a small continuous simulator, from models on ever finer grids. See docs/continuous.md."""
