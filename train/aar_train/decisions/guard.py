"""Learns what the training animals' windows look like, and how far from that a new animal's may be."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from aar.arrays import Array
from aar.graph.guard import FLAGS, POSTURE, PROFILE, SPAN, Guard, Region, profiles

_GROUPS, _ENOUGH_GROUPS = 6, 4
# A radius keeps this share of the windows, when the centres are drawn from other animals.
_KEPT = 0.995
_WIDENED = 1.1
# Shares of the windows.
_MAX_PARTLY_STILL, _MAX_STILL = 0.005, 0.1


class _Test(NamedTuple):
    flag: str
    first: int  # of the profile's columns
    end: int
    centres: int
    min_radius: int  # a few animals on one farm say little of how far the next may differ


_TESTS = (
    _Test("turned", 0, POSTURE, 32, 34),  # about 45 degrees
    _Test("unfamiliar", POSTURE, PROFILE, 32, 16),  # movement alone, which shows a wrong range or unit
    _Test("unfamiliar", 0, PROFILE, 48, 44),  # a known movement in a posture that it never has
)


def fit_guard(windows: Array, channels: tuple[str, ...], animal: Array, reads_posture: bool) -> Guard:
    """`windows` are in order of time within each `animal`."""
    profile, still = profiles(windows, channels)
    tests = [test for test in _TESTS if reads_posture or test.first >= POSTURE]
    return Guard(not _rests_still(windows, still), tuple(_region(test, profile, animal) for test in tests))


def _rests_still(windows: Array, still: Array) -> bool:
    """Whether a working sensor repeats its readings. A fault freezes every axis; a coarse one often holds just some."""
    constant = (windows == windows[:, :1]).all(axis=1)
    some = constant[:, ~constant.all(axis=0)].any(axis=1) & ~still
    return bool(some.mean() > _MAX_PARTLY_STILL or still.mean() > _MAX_STILL)


def _region(test: _Test, profile: Array, animal: Array) -> Region:
    points = median_filter(profile[:, test.first : test.end], (3, 1))  # so that no centre is spent on one odd window
    group = np.unique(animal, return_inverse=True)[1] % _GROUPS
    whole = Region(_centres(points, test.centres), test.first, 0, FLAGS.index(test.flag))
    usual = _reach(whole, profile)
    if group.any():
        others = (replace(whole, centres=_centres(points[group != k], test.centres)) for k in np.unique(group))
        reaches = sorted(_reach(one, profile[group == k]) for k, one in enumerate(others))
        # Among enough animals, one that wore its tag askew should not make every such tag familiar.
        usual = max(usual, reaches[-2 if len(reaches) >= _ENOUGH_GROUPS else -1])
    return replace(whole, radius=max(test.min_radius, round(_WIDENED * usual)))


def _reach(region: Region, profile: Array) -> float:
    """The radius that would keep these windows."""
    return float(np.quantile(median_filter(region.distances(profile), SPAN), _KEPT))


def _centres(points: Array, count: int) -> Array:
    """Each is the point furthest from those before it, so that a rare behaviour gets one too."""
    chosen = [points[np.abs(points - np.median(points, axis=0)).sum(axis=1).argmin()]]
    distances = np.abs(points - chosen[0]).sum(axis=1)
    while len(chosen) < count and distances.any():
        chosen.append(points[distances.argmax()])
        distances = np.minimum(distances, np.abs(points - chosen[-1]).sum(axis=1))
    return np.array(chosen)
