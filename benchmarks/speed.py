"""The table of speeds beside the peers, in docs/performance.md. It takes about five minutes."""

import pandas as pd

from benchmarks import speed_tlcm, speed_topics
from benchmarks.tables import hardware, write_table
from benchmarks.timing import one_core


def main() -> None:
    """Measure, and write the table."""
    on_one_core = {
        speed_topics.whole_jobs: ("stf_50k",),
        speed_tlcm.iteration: ("Musical_Instruments",),
        speed_tlcm.acceleration: ("Musical_Instruments", "yelp"),
    }
    with one_core():
        rows = [row for part, names in on_one_core.items() for name in names for row in part(name)]
    rows += [*speed_topics.two_cores("stf_50k")]
    rows += [row for name in ("Musical_Instruments", "yelp") for row in speed_tlcm.two_cores(name)]
    write_table("performance.md", "speed", pd.DataFrame(rows), hardware())


if __name__ == "__main__":
    main()
