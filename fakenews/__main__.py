"""Run the command line as `python -m fakenews`."""

from fakenews.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
