"""Ctrl-C, held back."""

import signal

import pytest

from firl_core.interrupt import uninterrupted


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_comes_once_the_step_is_done(number):
    done = []
    before = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), uninterrupted():
            done.append(signal.raise_signal(number))
        assert done and signal.getsignal(number) is signal.default_int_handler
    finally:
        signal.signal(number, before)
