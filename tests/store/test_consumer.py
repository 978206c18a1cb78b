"""Jobs on a real Postgres, with a shorter wait for a stalled worker."""

import asyncio
import os

import pytest

from athlete.cluster import jobs
from athlete.settings import sources
from athlete.store.opening import open_store
from tests.standins.server import until

shift = pytest.importorskip("athlete.cluster.consumer")


async def test_many_workers_that_find_the_same_stalled_jobs_retry_each_once(postgres, project, monkeypatch):
    monkeypatch.setattr(shift, "ROUND", 0.2)
    keys, held = [f"key{n}" for n in range(60)], []

    async def hold(key, crashed):
        held.append((key, crashed))
        await asyncio.sleep(0.5)
        return True

    with open_store(sources.load(project, {})) as store:
        await jobs.ensure(store, "queue", keys)
        postgres.sql("UPDATE procrastinate_jobs SET status = 'doing'", os.environ["ATHLETE_DATABASE_URL"])
        shifts = [asyncio.create_task(shift.JobConsumer(store.backend, ["queue"], hold).run()) for _ in range(4)]
        await until(lambda: len(held) >= len(keys) or any(each.done() for each in shifts))
        while not any(each.done() for each in shifts) and await jobs.exist(store, keys):
            await asyncio.sleep(0.05)
        assert all(each.cancel() for each in shifts)
        await asyncio.wait(shifts)
    assert sorted(held) == [(key, True) for key in sorted(keys)]
