import numpy as np
import pytest

from weftcl.validation.reference.result import Algorithm, Result
from weftcl.validation.tolerance import mismatch


def total(value, magnitude, terms, **options):
    return Result(np.array([value]), np.array([magnitude]), Algorithm.SUM, terms, **options)


def passes(actual, expected, dtype=np.float32):
    return not mismatch(np.array([actual], dtype), expected)


@pytest.mark.parametrize("terms", [100, 1_000_000])
def test_an_f32_sum_is_held_to_1e_5_of_its_terms_magnitudes(terms):
    assert passes(0.9e-3, total(0.0, 100.0, terms))
    assert not passes(1.1e-3, total(0.0, 100.0, terms))


def test_a_short_sum_is_held_tighter():
    assert not passes(0.5e-3, total(0.0, 100.0, 9))


def test_f16_storage_allows_rounding_to_nearest_and_no_more():
    expected = total(1 + 0.75 * 2**-10, 1.0, 9)
    assert passes(1 + 2**-10, expected, np.float16)
    assert not passes(1, expected, np.float16)


def test_half_sums_are_allowed_only_where_asked_for():
    assert passes(0.1, total(0.0, 100.0, 64, half_sums=True), np.float16)
    assert not passes(0.1, total(0.0, 100.0, 64), np.float16)


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("magnitude", [1.0, np.inf])
def test_finite_and_non_finite_never_match(special, magnitude):
    assert not passes(special, total(1.0, magnitude, 4))
    assert not passes(1, total(special, magnitude, 4))
    assert passes(special, total(special, magnitude, 4))


def test_a_copy_must_be_exact():
    assert not passes(np.nextafter(np.float32(1), 2), Result.exact(np.array([1.0])))
    assert not passes(2**60 + 1, Result.exact(np.array([2**60])), np.int64)


def test_only_a_near_tie_may_round_either_way():
    tie, clear = (Result.exact(np.array([value])).scaled(1) for value in (6.5000001, 6.6))
    assert [passes(stored, tie, np.uint8) for stored in (5, 6, 7, 8)] == [False, True, True, False]
    assert not passes(6, clear, np.uint8)


def test_the_worst_elements_come_first():
    actual = np.float32([[1, 1.5], [np.nan, 3]])
    header, *worst = mismatch(actual, Result.exact(np.ones((2, 2)))).splitlines()
    assert header.startswith("3 of 4 elements")
    assert [line.split(" is ")[0].strip() for line in worst] == ["[1, 0]", "[1, 1]", "[0, 1]"]
