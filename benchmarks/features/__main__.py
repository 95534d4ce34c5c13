"""Time each feature through each interface, at one size and at ten times that.

python -m benchmarks.features [FEATURE]... [--through INTERFACE]...
"""

import argparse

from benchmarks.features.cases import FEATURES
from benchmarks.features.interfaces import INTERFACES
from benchmarks.features.measuring import row
from benchmarks.tables import print_table
from wonted.progress import track


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", help=f"some of: {', '.join(FEATURES)}")
    parser.add_argument("--through", action="append", choices=INTERFACES)
    given = parser.parse_args()
    interfaces = given.through or INTERFACES
    names = [n for n in given.features or FEATURES if {*FEATURES[n].interfaces} & {*interfaces}]
    rows = [row(name, interfaces) for name in track(names, "Timing")]
    print_table("Seconds and memory, with how many times a tenth of the size's in brackets", rows)


if __name__ == "__main__":
    main()
