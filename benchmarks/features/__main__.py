"""Time each feature at two sizes: python -m benchmarks.features [FEATURE]..."""

import argparse

from benchmarks.features.cases import FEATURES
from benchmarks.features.measuring import row
from benchmarks.tables import print_table
from wonted.progress import track


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", help=f"some of: {', '.join(FEATURES)}")
    print_table("Features", map(row, track(parser.parse_args().features or FEATURES, "Timing")))


if __name__ == "__main__":
    main()
