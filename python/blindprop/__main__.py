"""The `blindprop` program."""

import signal
import sys

from . import _native


def main() -> int:
    # Python would only note Ctrl-C, and act on it once the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["blindprop", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
