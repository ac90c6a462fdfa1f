"""``python -m opinionlab``."""

from opinionlab.cli import main

if __name__ == "__main__":
    main()
