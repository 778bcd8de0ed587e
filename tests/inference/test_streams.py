import threading
from functools import partial
from itertools import count, islice

import pytest
import torch

from sampfx.errors import ImageError
from sampfx.inference.streams import in_batches, side_by_side


def double(number):
    if number == 3:
        raise ImageError("three")
    return 2 * number


def start(batch):
    return [partial(int, double(number)) for number in batch]


STREAMS = {
    "alone": lambda loads: side_by_side(loads, double, 1, print),
    "cores": lambda loads: side_by_side(loads, double, 3, lambda shares: None),
    "batches": lambda loads: in_batches(loads, start, lambda number: number % 2, 2),
}


@pytest.mark.parametrize("stream", STREAMS.values(), ids=STREAMS)
def test_an_endless_stream_keeps_its_order_and_goes_on_after_failures(stream):
    numbers = count()
    loads = (partial(int, "five" if number == 5 else number) for number in numbers)
    for number, outcome in enumerate(islice(stream(loads), 50)):
        if number in (3, 5):
            with pytest.raises(ValueError, match="three" if number == 3 else "five"):
                outcome()
        else:
            assert outcome() == 2 * number
    assert next(numbers) <= 50 + 12
    assert not list(stream([]))
    assert [outcome() for outcome in stream([lambda: None] * 2)] == [None, None]


def test_photographs_run_at_once_and_a_short_stream_gets_larger_shares():
    meeting, shares = threading.Barrier(2, timeout=60), []
    outcomes = side_by_side([int, int], lambda _: meeting.wait(), 8, shares.append)
    assert sorted(outcome() for outcome in outcomes) == [0, 1] and shares == [2, 2]


def test_a_batch_has_one_kind():
    batches = []
    loads = [partial(int, number) for number in (0, 1, 2, 4, 6, 7)]
    list(in_batches(loads, lambda batch: batches.append(batch) or start(batch), (1).__and__, 2))
    assert batches == [[0, 2], [4], [1], [6], [7]]


@pytest.mark.parametrize(
    ("error", "is_retried"),
    [
        (MemoryError(), True),
        (torch.cuda.OutOfMemoryError(), True),
        (RuntimeError("sizes must match"), False),
        (IndexError(), False),
    ],
)
def test_only_what_a_retry_can_cure_is_retried(error, is_retried):
    sizes = []

    def only_one(batch):
        sizes.append(len(batch))
        if len(batch) > 1:
            raise error
        return start(batch)

    outcomes = list(in_batches([lambda: 1, lambda: 2], only_one, type, 2))

    assert sizes == ([2, 1, 1] if is_retried else [2])
    for number, outcome in enumerate(outcomes, 1):
        if is_retried:
            assert outcome() == 2 * number
        else:
            assert pytest.raises(type(error), outcome).value is error
