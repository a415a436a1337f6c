"""Side-by-side timing for the benchmarks in this folder."""

import time
from statistics import median


def compare(title, contenders, repeats=5, per=1, unit="call"):
    """Times each function in turn, round after round. The first is ours."""
    times = {name: [] for name in contenders}
    for round_number in range(repeats + 1):
        for name, work in contenders.items():
            started = time.perf_counter()
            work()
            if round_number:  # The first round only warms up.
                times[name].append(time.perf_counter() - started)
    ours, *_ = medians = [median(values) for values in times.values()]
    print(title)
    for name, seconds in zip(times, medians, strict=True):
        print(f"  {name:<44}{1000 * seconds / per:9.2f} ms/{unit}{seconds / ours:7.1f}x")
