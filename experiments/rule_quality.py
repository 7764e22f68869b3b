"""The gap of `rules`, beside that of a scikit-learn tree of the same size fitted to the optimal actions."""

import policysearch as ps


def main() -> None:
    for problem in (ps.SeaOtter().build(), ps.Reserve().build(), ps.Wolves().build(), ps.Tamarisk()):
        for leaves in (2, 3, 4, 8):
            found = ps.reduce(problem, leaves, ps.Rules())
            rival = found.details["imitation_gap"]
            imitation = "takes forbidden actions" if rival is None else f"{rival:.4g}"
            print(f"{problem.name}, {leaves} leaves: {found.gap:.4g}; scikit-learn {imitation}", flush=True)


if __name__ == "__main__":
    main()
