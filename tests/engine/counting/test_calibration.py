import pytest
from msgspec.structs import replace

from turnfold_engine.base.calibration import Calibration, Scale

ROOM = 200_000


def taught(figure_for, counts):
    calibration = Calibration()
    for count in counts:
        calibration = calibration.with_sample(count, figure_for(count), 0)
    return calibration


def test_it_learns_an_offset_and_a_slope():
    scale = taught(lambda count: 43_000 + 3 * count, range(2000, 30_000, 2000)).scale(ROOM, 0)
    assert (scale.offset, scale.slope) == (pytest.approx(43_000, rel=0.01), pytest.approx(3, rel=0.01))


def test_the_latest_figure_is_met_exactly_and_the_slope_is_clamped():
    scale = taught(lambda count: 9 * count, [1000, 5000, 9000]).scale(ROOM, 0)
    assert (scale.real(9000), scale.slope) == (81_000, 4)


def test_a_provider_that_counts_less_never_lowers_the_count():
    assert taught(lambda count: count * 3 // 4, [4000, 8000]).scale(ROOM, 500) == Scale(500, 1)


def test_another_model_starts_afresh():
    calibration = replace(taught(lambda count: 2 * count, [1000]), basis=("estimate", "a"))
    assert calibration.on("estimate", "a") is calibration
    assert calibration.on("estimate", "b").samples == ()


def test_a_ceiling_is_lifted_when_the_provider_takes_a_larger_view():
    calibration = Calibration(ceiling=(ROOM, 5000))
    assert calibration.with_sample(4000, 4000, 0).ceiling == (ROOM, 5000)
    assert calibration.with_sample(6000, 6000, 0).ceiling is None
