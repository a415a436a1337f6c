"""Runs smadbench, which sends itself a signal at the nth call of a function.

python die.py DOTTED.NAME N SIGNAL ARGUMENT...
"""

import os
import signal
import sys
from itertools import count
from pkgutil import resolve_name

from smadbench.cli.app import main

if __name__ == "__main__":
    target, nth, name, *arguments = sys.argv[1:]
    owner, _, member = target.rpartition(".")
    original, calls = getattr(resolve_name(owner), member), count(1)

    def deadly(*given, **options):
        if next(calls) == int(nth):
            os.kill(os.getpid(), signal.Signals[name])
        return original(*given, **options)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    setattr(resolve_name(owner), member, deadly)
    main(arguments)
