"""The numbers that a model's episodes draw."""

import numpy as np
import pytest
from scipy import stats

from surefoot.models.draws import stream_of, uniforms
from surefoot.policies.streams import Streams
from surefoot.sampling.randomness import agent_generator


def test_a_stream_is_splitmix64():
    # The first outputs of the reference implementation from the state 1234567.
    known = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert uniforms(1234567, 0, 3)[:, 0].tolist() == [(x >> 11) / 2**53 for x in known]


def test_one_seed_gives_what_it_gives_among_many():
    seeds = [0, 1, 2**32 - 1, 2**64 - 1]
    together = uniforms(stream_of(np.array(seeds, np.uint64)), 0, 9)
    for seed, column in zip(seeds, together.T, strict=True):
        assert uniforms(stream_of(seed), 4, 5)[:, 0].tolist() == column[4:].tolist()


def test_neighbouring_seeds_and_steps_are_unrelated():
    table = uniforms(stream_of(np.arange(2000, dtype=np.uint64)), 0, 200)
    assert len(np.unique(table)) == table.size
    cells = (table * 16).astype(int)
    for a, b in ((cells[::2], cells[1::2]), (cells[:, ::2], cells[:, 1::2])):
        assert 1e-4 < stats.chisquare(np.bincount((16 * a + b).ravel())).pvalue < 1 - 1e-4


@pytest.mark.parametrize("count", [1, 3, 200])
def test_drawing_ahead_changes_no_agents_numbers(count):
    streams, alone = Streams([7, 8, 9], agent_generator), agent_generator(9)
    for step in range(150):
        streams.rows = np.array([0, 2]) if step > 20 else streams.rows
        assert streams.uniforms(count)[-1].tolist() == alone.random(count).tolist()
    assert streams[1].standard_normal() == alone.standard_normal()
    assert streams.uniforms(2)[1].tolist() == alone.random(2).tolist()
