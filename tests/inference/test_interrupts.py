"""Ctrl-C in a real sampler."""

import signal
from functools import partial
from itertools import count

import numpy as np
import pytest

import bayesnb as bnb
from bayesnb.inference.backend.density import Density

X, y = np.array([[1], [2], [5], [7]]), [0, 0, 1, 1]


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A process that a script starts in the background inherits a SIGINT that is ignored."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def assert_interrupted_and_unchanged(**options):
    model, handler = bnb.PoissonNB().fit(X, y), signal.getsignal(signal.SIGINT)
    before = model.fitted_
    with pytest.raises(KeyboardInterrupt):
        model.set_params(engine="pymc", **options).fit(X, y)
    assert model.fitted_ is before
    assert signal.getsignal(signal.SIGINT) is handler


def press_ctrl_c(monkeypatch, after):
    """Send the signal once the density has been evaluated so many times. Returns their counter."""
    calls, standardised = count(), Density.standardised

    def counted(target, z):
        if next(calls) == after:
            signal.raise_signal(signal.SIGINT)
        return target(z)

    monkeypatch.setattr(Density, "standardised", lambda *a: partial(counted, standardised(*a)))
    return calls


@pytest.mark.parametrize("nuts_sampler", ["pymc", "nutpie"])
@pytest.mark.parametrize("after", [50, 1500], ids=["tuning", "drawing"])
def test_ctrl_c_stops_every_chain(monkeypatch, nuts_sampler, after):
    pytest.importorskip(nuts_sampler)
    calls, draws = press_ctrl_c(monkeypatch, after), 200_000
    sampler = {"nuts_sampler": nuts_sampler, "tune": 100, "draws": draws}
    assert_interrupted_and_unchanged(sampler=sampler)
    assert next(calls) < draws  # a draw takes at least one evaluation, so no chain ran to its end


def test_ctrl_c_stops_the_optimiser(monkeypatch):
    press_ctrl_c(monkeypatch, 3)
    assert_interrupted_and_unchanged(method="map")


def test_an_interrupt_from_a_callback_is_no_fit():
    def stop(trace, draw):
        if draw.chain == 1:
            raise KeyboardInterrupt

    assert_interrupted_and_unchanged(sampler={"tune": 20, "draws": 20, "callback": stop})
