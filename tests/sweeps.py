"""A slow test runs its first cases in `make test`, and the rest in `make test-sweeps`."""

import pytest


def swept(cases, quick=1):
    """Values for `parametrize`, of which all but the first `quick` have the mark `sweep`."""
    return [pytest.param(case, marks=() if at < quick else pytest.mark.sweep) for at, case in enumerate(cases)]
