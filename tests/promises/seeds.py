"""How many conversations are tried. TURNFOLD_SEEDS=50 tries many more than the usual run."""

import os


def seeds():
    return range(int(os.environ.get("TURNFOLD_SEEDS", "4")))
