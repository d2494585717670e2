"""Every method on random problems with known answers. benchmarks/differential.py runs many more."""

import pytest
from random_problems import (
    CURVED,
    KINDS,
    METHODS,
    ROUTED,
    STRUCTURED,
    VARIANTS,
    WIDE,
    WIDE_FAMILIES,
    run,
    seeds,
    stored,
)

WELL_SCALED = ["plain", "degenerate", "infeasible", "unbounded"]
BADLY_SCALED = [variant for variant in VARIANTS if variant not in WELL_SCALED]
MAIN = ["auto", "dca", "bundle"]
# No run should meet these limits. They only keep a solver that crawls from holding up the tests.
LIMITS = {"max_nfev": 5000}


def check(method, chosen, may_give_up):
    trials = [run(source, method, **LIMITS) for source in chosen]
    false = [str(trial) for trial in trials if trial.outcome == "false"]
    assert not false, "\n".join(false)
    unanswered = [str(trial) for trial in trials if trial.outcome != "right"]
    assert len(unanswered) <= may_give_up * len(trials), "\n".join(unanswered)


def one_of_each_kind(variants, method):
    """Each method gets problems of its own."""
    first = list(METHODS).index(method) * len(KINDS)
    return seeds(sum(variant in variants for _, variant in KINDS), first, variants=variants)


@pytest.mark.parametrize("name", MAIN)
def test_well_scaled_problems(name):
    check(name, one_of_each_kind(WELL_SCALED, name), may_give_up=0.03)


@pytest.mark.parametrize("name", MAIN)
def test_offsets_units_and_heavy_weights(name):
    check(name, one_of_each_kind(BADLY_SCALED, name), may_give_up=0.1)


@pytest.mark.parametrize("name", [name for name in METHODS if name not in MAIN])
def test_options_of_the_methods(name):
    """A proximal term of a fixed weight crawls, as it must, where the variables are far apart."""
    variants = WELL_SCALED if name == "dca-proximal" else VARIANTS
    check(name, one_of_each_kind(variants, name)[:: len(variants) // 2], may_give_up=0.15)


@pytest.mark.parametrize("name", MAIN)
def test_roots_poles_and_products(name):
    first = CURVED + 48 * MAIN.index(name)
    check(name, range(first, first + 48), may_give_up=0.15)
    # These end on a root's edge, where rounding can leave its argument below 0.
    check(name, stored("edge-of-a-root"), may_give_up=0.2)
    check(name, stored("hard-curves"), may_give_up=1)


@pytest.mark.parametrize("name", ["auto", "bundle"])
def test_wide_problems(name):
    variants = ["plain", "columns", "timestamps"]
    check(name, seeds(12, WIDE, WIDE_FAMILIES, variants), may_give_up=0.35)


@pytest.mark.parametrize("name", MAIN)
def test_ends_at_the_edge_of_a_tolerance(name):
    """Rows that hold only just, and a kink so heavy that its rounding stalls the descent."""
    check(name, stored("edge-of-a-tolerance"), may_give_up=0)
    check(name, stored("hard-edge-of-a-tolerance"), may_give_up=1)


def test_a_cone_programs_multipliers_count_only_as_corrected():
    check("auto", stored("cone-multipliers"), may_give_up=0)
    check("auto", stored("hard-cone-multipliers"), may_give_up=1)


def test_convex_concave_rounds_at_large_offsets_and_on_rays():
    check("dca-conic", stored("convex-concave-rounds"), may_give_up=0.4)


def test_a_level_edge_is_no_ray_although_rounding_tilts_it():
    check("auto", stored("level-edge"), may_give_up=1)


def test_a_heavy_kink_that_rounding_has_put_on_its_flat_side_proves_less():
    check("auto", stored("flat-side-of-a-kink"), may_give_up=1)


@pytest.mark.parametrize("name", ["auto", "dca", "bundle"])
def test_an_oracle_that_rounding_stops_far_out_on_a_ray_is_no_success(name):
    check(name, stored("far-oracles"), may_give_up=0)


@pytest.mark.parametrize("name", ["auto", "dca"])
def test_a_fall_from_a_huge_value_leaves_its_rounding_in_no_bound(name):
    check(name, stored("long-falls"), may_give_up=0)


def test_spectra_groups_chains_simplices_surfaces_and_networks():
    check("auto", range(STRUCTURED, STRUCTURED + 28), may_give_up=0.1)


def test_penalties_of_spectra_frames_spheres_budgets_manifolds_and_ratios():
    check("auto", range(ROUTED + 29, ROUTED + 51), may_give_up=0.1)


@pytest.mark.parametrize("name", ["auto", "dca"])
def test_large_singular_values_cost_their_penalty_no_digits(name):
    trials = [run(source, name, **LIMITS) for source in stored("far-spectra")]
    assert not [str(trial) for trial in trials if trial.claims]


@pytest.mark.parametrize("name", ["auto", "dca"])
@pytest.mark.parametrize("group", ["kink-at-the-end", "stall-on-a-ray", "far-oracle"])
def test_a_large_rounding_error_supports_no_false_claim(group, name):
    trials = [run(source, name, **LIMITS) for source in stored(group)]
    assert trials and not [str(trial) for trial in trials if trial.claims]
