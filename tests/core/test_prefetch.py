import threading

import pytest

from spatialtests.core.prefetch import prefetched


def test_the_next_item_is_readied_while_this_one_is_in_use_and_no_more():
    begun = [threading.Event() for _ in range(4)]
    with prefetched(lambda number: begun[number].set() or 1 / (2 - number), range(4)) as ready:
        assert next(ready) == 0.5
        assert begun[1].wait(60)
        assert not begun[2].is_set()
        assert next(ready) == 1
        with pytest.raises(ZeroDivisionError):
            next(ready)
