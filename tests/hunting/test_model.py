"""The parts of the model of channels, against plain formulas and on made-up cues."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowvane.adaptation.likeness import Likeness, may_be_alike
from flowvane.algorithms.upper_tails import Units
from flowvane.detector import packing
from flowvane.hunting import cues, roles, sample
from flowvane.hunting.lookout import Lookout
from flowvane.hunting.model import ChannelModel, Design

SEEDS = st.integers(0, 2**32 - 1)


def rows_of(rng, count, days=3, outside=500):
    """Ordinary sampled channels, each with a few low cues, and each in a stratum of its own."""
    levels = rng.geometric(0.25, (count, len(cues.NAMES))) * (
        rng.random((count, len(cues.NAMES))) < 0.1
    )
    keys = rng.integers(0, 2**63, count).astype(np.uint64)
    return pl.DataFrame(levels.clip(0, cues.TOP).astype(np.uint8), cues.NAMES).with_columns(
        **dict.fromkeys(sample.PLACE, keys),
        party=pl.Series(keys).cast(pl.UInt128),
        hour=rng.integers(0, 24 * days, count),
        host_outside=outside,
        host_inside=5,
        host_clients=0,
        listed=False,
        weight=1.0,
    )


def hosts_of(*kinds):
    outside = [each for count, each in kinds for _ in range(count)]
    return pl.DataFrame({"host": range(len(outside)), "host_outside": outside}).with_columns(
        host_inside=5, host_clients=0
    )


def implant(rows):
    shown = ("check_ins", "rhythm", "steadiness", "obscurity", "certificate", "newness")
    return rows.with_columns(pl.lit(cues.TOP, pl.UInt8).alias(name) for name in shown)


def oddity(model, rows):
    return model.oddity(cues.matrix(rows), rows)


@given(SEEDS)
def test_the_network_is_a_mixture_of_products_of_smoothed_tails(seed):
    rng = np.random.default_rng(seed)
    X, weight = rng.integers(0, 4, (40, 3)).astype(np.uint8), rng.uniform(0.5, 3, 40)
    units, (shares,) = Units.fit(X, weight[None], n_levels=4, n_units=3)
    masses, first = shares.sum(axis=0) / weight.sum(), np.zeros(len(X), np.int64)

    def tail(j, level, share):
        reached = X[:, j] >= level
        overall = (weight[reached].sum() + 3 * np.exp(-5 * level / 3)) / (weight.sum() + 3)
        return (share[reached].sum() + 3 * overall) / (share.sum() + 3)

    expected = [
        masses @ [np.prod([tail(*cue, share) for cue in enumerate(row)]) for share in shares.T]
        for row in X.astype(int)
    ]
    found = units.surprise(X, masses[None, None], first, first)
    assert found == pytest.approx(-np.log(expected), abs=1e-4)


@given(SEEDS, st.sampled_from(cues.NAMES))
def test_only_the_high_side_of_a_cue_counts(seed, name):
    rows = rows_of(np.random.default_rng(seed), 200)
    model = ChannelModel.fit(rows, hosts_of((20, 500)))
    lowered = rows.with_columns(pl.col(name) // 2)
    assert (oddity(model, lowered) <= oddity(model, rows) + 1e-4).all()


def test_an_attack_that_was_learnt_from_is_about_as_odd_as_one_that_was_not():
    rng, hosts = np.random.default_rng(0), hosts_of((20, 500))
    clean, attack = rows_of(rng, 2000), implant(rows_of(rng, 1))
    unseen, seen = (
        oddity(ChannelModel.fit(rows, hosts), attack) for rows in (clean, clean.vstack(attack))
    )
    assert seen > 0.9 * unseen > oddity(ChannelModel.fit(clean, hosts), clean).max()


def test_a_channel_is_odder_on_a_host_whose_role_has_few():
    rng, hosts = np.random.default_rng(0), hosts_of((40, 500), (20, 2))
    rows = pl.concat([rows_of(rng, 2000), rows_of(rng, 4, outside=2)])
    on_a_desk = rows_of(rng, 50)
    on_a_camera = on_a_desk.with_columns(host_outside=2)
    model, roleless = (ChannelModel.fit(rows, hosts, Design(roles=n)) for n in (6, 1))
    assert sorted(model.roles.names) == ["device", "workstation"]
    assert model.roles.shares(roles.traits(hosts)).sum(axis=1) == pytest.approx(1)
    assert (oddity(model, on_a_camera) > oddity(model, on_a_desk) + 2).all()
    assert (oddity(roleless, on_a_camera) == oddity(roleless, on_a_desk)).all()


def test_the_threshold_holds_on_new_days_and_is_no_quota():
    alerts = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        lookout = Lookout.fit(rows_of(rng, 3000), hosts_of((100, 500)))
        later, attacks = rows_of(rng, 3000), implant(rows_of(rng, 40))
        alerts.append((lookout.opinions(cues.matrix(later), later)["expected"] <= 1).sum())
        assert (lookout.opinions(cues.matrix(attacks), attacks)["expected"] <= 1).all()
    assert 0 < np.mean(alerts) / 3 <= 1.2 and min(alerts) <= 1


def test_a_short_or_thin_history_cannot_alert():
    rng, hosts = np.random.default_rng(0), hosts_of((100, 500))
    assert Lookout.fit(rows_of(rng, 29), hosts) is None
    brief, attack = rows_of(rng, 3000).with_columns(pl.col("hour") % 3), implant(rows_of(rng, 1))
    assert Lookout.fit(brief, hosts).opinions(cues.matrix(attack), attack)["expected"][0] == np.inf


def test_a_stored_lookout_gives_the_same_opinions(tmp_path):
    rows = rows_of(np.random.default_rng(0), 500)
    lookout = Lookout.fit(rows, hosts_of((20, 500), (10, 2)))
    (stored := tmp_path / "model").write_bytes(packing.pack(lookout.to_arrays()))
    with stored.open("rb") as stream:
        again = Lookout.from_arrays(packing.unpack(stream)[1])
    assert again.opinions(cues.matrix(rows), rows).equals(lookout.opinions(cues.matrix(rows), rows))


@given(SEEDS)
def test_samples_of_parts_merge_into_the_sample_of_the_whole_and_count_it(seed):
    rng = np.random.default_rng(seed)
    draws = rng.integers(0, 2**64, 5010, np.uint64)
    rows = pl.DataFrame({"stratum": [1] * 5000 + [2] * 10, "draw": draws, "channel": draws})
    rows = rows.cast(pl.UInt64).with_columns(hour=0).sample(fraction=1, shuffle=True, seed=seed)
    whole = sample.kept(rows)
    assert sample.merged([sample.kept(part) for part in rows.iter_slices(700)], 0).equals(
        sample.weighed(whole)
    )
    counts = sample.weighed(whole).group_by("stratum").sum().sort("stratum")
    assert counts["weight"].to_list() == [pytest.approx(5000, rel=0.6), 10]


def within(reach):
    return lambda rows: np.full(len(rows), reach)


def test_relieff_learns_which_difference_matters():
    rng = np.random.default_rng(0)
    is_attack = np.arange(20) < 10
    rows = np.column_stack([is_attack, *rng.random((5, 20))]).astype(np.float32)
    likeness = Likeness.fit(rows, is_attack, relieff=True)
    assert likeness.weights.argmax() == 0 and likeness.weights.mean() == pytest.approx(1)
    others = np.column_stack([np.ones(200), *rng.random((5, 200))]).astype(np.float32)
    even = Likeness.fit(rows, is_attack)
    assert (likeness.verdicts(others, within(0.7)) > 0).sum() > 2 * (
        even.verdicts(others, within(0.7)) > 0
    ).sum()
    assert may_be_alike(others, rows, 0.7)[likeness.verdicts(others, within(0.7)) != 0].all()


def test_a_value_that_is_not_known_makes_no_difference():
    likeness = Likeness.fit(np.array([[1, np.nan]], np.float32), np.array([True]))
    assert likeness.verdicts(np.array([[1, 9], [3, 0]]), within(0.5)).tolist() == [1, 0]
