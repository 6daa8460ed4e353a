"""Starts the command line."""

import os
import signal

_INTERRUPTED = 130


def main() -> None:
    # An exception amid the imports would end as a traceback, and nothing needs tidying yet.
    is_interruptible = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if is_interruptible:
        signal.signal(signal.SIGINT, lambda *_: os._exit(_INTERRUPTED))
    from weftcl.cli import main as commands

    if is_interruptible:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    commands(prog_name="weftcl")


if __name__ == "__main__":
    main()
