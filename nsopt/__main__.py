"""``python -m nsopt``."""

import sys

from nsopt.cli import main

if __name__ == "__main__":
    sys.exit(main())
