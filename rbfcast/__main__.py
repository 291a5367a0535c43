"""Run the command line as ``python -m rbfcast``."""

import sys

from rbfcast.cli import main

if __name__ == "__main__":
    sys.exit(main())
