"""``python -m softvq`` is the ``softvq`` command."""

import sys

from softvq.cli import main

if __name__ == "__main__":
    sys.exit(main())
