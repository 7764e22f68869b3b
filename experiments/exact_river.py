"""The exact optimum of Tamarisk: 7 x 1 beside QuantEcon on the flattened model, and 7 x 2 beside 7 x 1."""

import resource
import time

import policysearch as ps
from experiments.solver_speed import fastest, ours, quantecon
from policysearch.numerics.compute import use_threads


def main() -> None:
    small, large = ps.Tamarisk(), ps.Tamarisk(slots=2)
    seconds, truth = ours(small)
    with use_threads(None):
        mdp, start = large.mdp, time.perf_counter()
        value = large.start_distribution() @ ps.AutoSolver().solve(mdp, large.objective).values
        longer = time.perf_counter() - start
    per_state, peak = (
        longer / mdp.n_states / (seconds / small.mdp.n_states),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    )
    print(
        f"7 x 2: {value:.4f} in {longer:.1f} s and {peak * 1024 / 1e9:.2f} GB; {per_state:.1f} x the time per state",
        flush=True,
    )
    peer, setting = fastest(quantecon(small.mdp.tabular(), small.discount), truth)
    print(f"7 x 1: {1000 * seconds:.0f} ms, {peer / seconds:.0f} x as fast as QuantEcon ({setting}, {peer:.2f} s)")


if __name__ == "__main__":
    main()
