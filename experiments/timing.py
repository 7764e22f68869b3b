"""Timing for the benchmarks."""

import time
from collections.abc import Callable, Mapping


def best_times(work: Mapping[str, Callable[[], object]], repeats: int = 3) -> dict[str, float]:
    """The least seconds of each piece of work. The pieces take turns, so a busy machine slows all alike."""
    times: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(repeats):
        for name, run in work.items():
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in times.items()}
