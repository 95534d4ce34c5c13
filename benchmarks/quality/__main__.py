"""Print the quality tables.

python -m benchmarks.quality DATA [--method M] [--only TABLE]... [--split eva] [--files N]
"""

import argparse

from benchmarks.quality import alarms, generated, rankings
from benchmarks.quality.plan import Plan
from wonted.methods import DEFAULT_METHOD

TABLES = {
    "tsb-u": lambda plan: rankings.taught(plan, "tsb-u"),
    "tsb-m": lambda plan: rankings.taught(plan, "tsb-m"),
    "scan": rankings.scanned,
    "skab": lambda plan: alarms.pooled(plan, "skab"),
    "anomaly-free": alarms.anomaly_free,
    "nab": lambda plan: alarms.pooled(plan, "nab"),
    "smd": alarms.blame,
    "generated": generated.healthy_and_step,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", help="the folder that holds series/index.csv")
    parser.add_argument("--method", default=DEFAULT_METHOD)
    parser.add_argument("--only", action="append", choices=TABLES, help="a table; may be repeated")
    parser.add_argument("--split", action="append", choices=["eva", "tuning", "other"])
    parser.add_argument("--files", type=int, help="take only this many files, evenly spread")
    parser.add_argument("--no-peers", action="store_true", help="do not run PyOD's IForest")
    given = parser.parse_args()
    plan = Plan(given.data, given.method, given.split or ["eva"], given.files, not given.no_peers)
    for table in given.only or TABLES:
        TABLES[table](plan)


if __name__ == "__main__":
    main()
