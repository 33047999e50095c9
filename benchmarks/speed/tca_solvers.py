"""Time TCA's two exact solvers over rows and components, beside the one that "auto" takes."""

import time

import numpy as np

import shiftgauge as sg


def timed_fit(rows: np.ndarray, count: int, solver: str) -> tuple[float, sg.TCA]:
    """Return the milliseconds that one fit takes, and the fitted transformer."""
    start = time.perf_counter()
    tca = sg.TCA(n_components=count, solver=solver)
    tca.fit(rows, sample_domain=np.resize([1, -1], len(rows)))
    return 1000 * (time.perf_counter() - start), tca


def main() -> None:
    rng = np.random.default_rng(0)
    timed_fit(rng.normal(size=(300, 4)), 2, "matrix-free")
    print('| d | rows | components | dense, ms | matrix-free, ms | `"auto"` takes |')
    print("|---|---|---|---|---|---|")
    for width in (16, 256):  # the wider rows have the flatter spectrum, which takes more steps
        for size in (500, 750, 1000, 1500, 2000):
            rows = rng.normal(size=(size, width))
            for count in (2, 10, 30, 80):
                dense, free = (timed_fit(rows, count, name)[0] for name in ("dense", "matrix-free"))
                taken = timed_fit(rows, count, "auto")[1].solver_
                print(f"| {width} | {size} | {count} | {dense:.0f} | {free:.0f} | {taken} |")


if __name__ == "__main__":
    main()
