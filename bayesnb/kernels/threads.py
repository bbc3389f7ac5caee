"""Row chunks, and the thread pool that works through them."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

import joblib
import threadpoolctl

#: Cells in a chunk: enough to hide Python's overhead, few enough to stay in the cache.
CHUNK_CELLS = 2**20


def chunks(n_rows: int, width: float, cells: float = CHUNK_CELLS) -> list[slice]:
    """Even slices of about `cells` cells. Ignoring the thread count keeps results the same."""
    count = min(n_rows, int(n_rows * width // cells) + 1)
    if count <= 1:
        return [slice(0, n_rows)]
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]


def even_chunks(n_rows: int, width: float) -> list[slice]:
    """As `chunks`, but a small job is cut in 2 or 4, so that the threads finish together."""
    cells = n_rows * width
    count = min(2 ** int(cells * 4 // CHUNK_CELLS).bit_length(), 4)
    return chunks(n_rows, width, min(CHUNK_CELLS, cells / (count - 0.5)))


@cache
def _cores() -> int:
    # joblib sets this in its workers, so that together they use each core once.
    return int(os.environ.get("NUMBA_NUM_THREADS") or joblib.cpu_count())


@cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, thread_name_prefix="bayesnb")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


_controller = cache(threadpoolctl.ThreadpoolController)


_blas_lock, _blas_limit, _blas_users = Lock(), ExitStack(), set[object]()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A context for many small matrix products, in which more threads would mostly wait.

    The limit is the whole process's, so the first thread to enter sets it and the last lifts it.
    """
    user = object()
    with _blas_lock:
        if not _blas_users:
            _blas_limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _blas_users.add(user)
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users.remove(user)
            if not _blas_users:
                _blas_limit.close()


def in_threads[T, R](
    work: Callable[[T], R], items: Sequence[T], n_threads: int | None
) -> Iterator[R]:
    """`work(item)` for each item, in order, with only a few results held at a time.

    `work` must not itself call this with several items: it would wait for its own pool.
    """
    if len(items) <= 1:
        n_threads = 1
    n_threads = n_threads or _cores()
    if n_threads == 1:
        yield from map(work, items)
        return
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(_pool(n_threads).submit(work, item))
        if len(pending) > 2 * n_threads:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
