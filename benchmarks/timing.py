"""Timing and tables, shared by the benchmarks."""

import time


def timed(work, repeats=1):
    """Return the shortest wall time of ``work()``, in seconds, and its last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def duration(seconds):
    """Return a time with three digits and a unit that suits it."""
    for unit, size in [("s", 1), ("ms", 1e-3), ("us", 1e-6)]:
        if seconds >= size or unit == "us":
            return f"{float(f'{seconds / size:.3g}'):g} {unit}"


def print_table(header, rows):
    """Print a Markdown table; floats get four significant digits."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = [f"{cell:.4g}" if isinstance(cell, float) else cell for cell in row]
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)
