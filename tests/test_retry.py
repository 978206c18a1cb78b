"""The one retry policy."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.host.channel import Outage
from athlete.retry import RetryPolicy


@given(st.integers(1, 100))
def test_a_pause_is_never_longer_than_its_step_and_the_last_step_holds(failures):
    step = {1: 1, 2: 4}.get(failures, 10)
    assert 0.75 * step <= RetryPolicy((1, 4, 10)).pause(failures, OSError()) <= step


def test_a_service_is_given_the_wait_that_it_asks_for_unless_that_is_too_long():
    policy = RetryPolicy((1,), longest_wait=60)
    assert [policy.pause(1, Outage("busy", wait)) for wait in (0, 60, 61)] == [0, 60, None]


@pytest.mark.parametrize(("error", "tries"), [(OSError, 3), (ValueError, 1)])
async def test_only_an_error_that_may_pass_gets_all_tries(error, tries):
    made = []

    async def fail():
        made.append(error)
        raise error

    with pytest.raises(error):
        await RetryPolicy((0,), tries=3).run(fail, lambda raised: isinstance(raised, OSError))
    assert len(made) == tries
