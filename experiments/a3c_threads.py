"""The steps a second of `a3c` on Tamarisk with its default settings, on two threads against one."""

import policysearch as ps


def main() -> None:
    river, rates = ps.Tamarisk(), {}
    ps.search(river, optimizer=ps.A3C(updates=10), max_steps=100_000)  # compiles the kernels
    for threads in (1, 2):
        result = ps.search(river, optimizer=ps.A3C(), threads=threads)
        rates[threads] = result.simulator_steps / result.seconds
        print(f"{threads} thread(s): {rates[threads] / 1e6:.2f} million steps/s")
    print(f"Two threads against one: {rates[2] / rates[1]:.2f} x")


if __name__ == "__main__":
    main()
