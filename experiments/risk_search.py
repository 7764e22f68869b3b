"""The default search of a stock under a limit on risk, as a table and as a step function, judged by the exact model."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np

import policysearch as ps
from tests.models import stock, stock_simulator

RISK = ps.RiskLimit("stock", below=25, limit=0.05)
SEEDS = range(20)
FORMS = {"table": stock, "step function": partial(stock_simulator, compile=True)}


def true_figures(form: str, seed: int) -> tuple[float, float | None]:
    """The exact value and risk of what a search recommends."""
    policy = ps.search(FORMS[form](), risk=RISK, seed=seed, threads=1).policy
    exact = stock()
    table = ps.Table(exact, exact.actions.names, policy.act(policy.problem.list_states()))
    found = ps.evaluate(exact, table, risk=RISK, method="iteration")
    return found.value, found.risk


def main() -> None:
    print(f"The optimum is {ps.solve(stock(), risk=RISK).value:.2f}.")
    for form in FORMS:
        with ProcessPoolExecutor() as pool:
            values, risks = np.transpose(list(pool.map(partial(true_figures, form), SEEDS)))
        print(
            f"{form:<14} within the limit on {(risks <= RISK.limit).sum()} of {len(SEEDS)} seeds (the most is "
            f"{risks.max():.4f}); median value {np.median(values):.2f}, from {values.min():.2f} to {values.max():.2f}"
        )


if __name__ == "__main__":
    main()
