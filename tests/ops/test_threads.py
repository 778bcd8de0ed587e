import re
import threading

import pytest

from sampfx.ops import threads


@pytest.mark.parametrize(("count", "always"), [(1, False), (1, True), (2, False)])
def test_meanwhile_starts_a_thread_only_where_one_is_allowed(monkeypatch, count, always):
    monkeypatch.setattr(threads, "thread_count", lambda: count)
    result = threads.meanwhile(threading.get_ident, always)
    assert (result() != threading.get_ident()) == (count > 1 or always)


def test_meanwhile_raises_where_the_result_is_asked_for(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    result = threads.meanwhile(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result()


def test_every_kernel_is_cached_on_disk(repo_root):
    sources = "".join(path.read_text() for path in repo_root.glob("sampfx/**/*.py"))
    decorators = re.findall(r"@njit.*", sources)
    assert decorators and all("cache=True" in line for line in decorators)
