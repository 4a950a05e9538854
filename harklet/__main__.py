"""The entry point of `python -m harklet`."""

from harklet.cli import main

main()
