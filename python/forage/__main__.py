"""The `forage` command."""

import signal
import sys

from forage._forage import command


def main() -> int:
    # Python's handler only sets a flag, which the command would never look at.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command(["forage", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
