import pytest

from espnet2_reina.streaming.search import BeamSearch, whole_words

END = 0


def search(table, reads=(), beam=2, patience=3, max_tokens=10, final=False):
    """Run a round on a table of continuations. A prefix that is not in it can only end."""
    beams = BeamSearch(beam, patience, END, max_tokens, final)
    while prefixes := [hypothesis.tokens for hypothesis in beams.live]:
        beams.advance([table.get(prefix, [(END, -9.0)])[:beam] for prefix in prefixes], [p in reads for p in prefixes])
    return beams


TABLE = {(): [(1, -0.5), (2, -0.6)], (1,): [(3, -2.0), (4, -2.1)], (2,): [(5, -0.1), (6, -5.0)]}


def test_a_beam_finds_what_greedy_search_misses():
    reads = [(1, 3), (2, 5)]
    assert search(TABLE, reads, beam=1).best == (1, 3)
    assert search(TABLE, reads, beam=2).best == (2, 5)


def test_a_beam_that_reads_retires_and_the_best_mean_wins_not_the_best_sum():
    beams = search(TABLE, reads=[(1,), (2, 5), (2, 6)])
    assert {tokens: mean for mean, tokens in beams.retired} == pytest.approx({(1,): -0.5, (2, 5): -0.35, (2, 6): -2.8})
    assert beams.best == (2, 5)


def test_a_read_at_the_first_step_writes_nothing():
    assert search(TABLE, reads=[()]).retired == [(0.0, ())]


@pytest.mark.parametrize(("end_log_prob", "best"), [(-0.4, ()), (-0.7, (1,))])
def test_the_end_token_retires_a_beam_and_scores_it(end_log_prob, best):
    assert search({(): [(END, end_log_prob), (1, -0.5)]}, reads=[(1,)]).best == best


@pytest.mark.parametrize("patience", [1, 2, 3])
def test_a_round_ends_once_more_than_beam_times_patience_have_retired(patience):
    endless = {(1,) * length: [(1, -0.1), (END, -1.0)] for length in range(10)}
    assert len(search(endless, patience=patience).retired) == 2 * patience + 1


def test_the_last_round_stops_at_the_likeliest_ending_and_never_prefers_a_repetition():
    repeating = {(): [(1, -1.0)], (1,): [(END, -0.2), (1, -2.0)]} | {(1,) * n: [(1, -0.01)] for n in range(2, 10)}
    assert search(repeating, final=True).best == (1,)


def test_the_length_limit_ends_a_loop():
    assert search({(1,) * length: [(1, -0.1)] for length in range(10)}, beam=1, max_tokens=4).best == (1,) * 4


@pytest.mark.parametrize(("tokens", "whole"), [((), ()), ((7, 1), ()), ((1, 7), (1,)), ((7, 1, 8, 7, 2), (7, 1, 8))])
def test_a_word_is_whole_once_the_next_has_started(tokens, whole):
    assert whole_words(tokens, word_starts={7, 8}) == whole
