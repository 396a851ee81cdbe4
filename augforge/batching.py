"""Keep a device fed: inputs made ready while it works, in batches that its memory holds."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

THREADS = 8
# In torch's words for CUDA and MPS, for the CPU, and from within cuBLAS or cuDNN. Only the first has a type of its own.
NO_MEMORY = ("out of memory", "can't allocate memory", "ALLOC_FAILED")


def prefetch[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], depth: int, threads: int = THREADS
) -> Iterator[Result]:
    """`map`, with threads working up to `depth` items ahead of the reader. At 0 there are no threads."""
    if not depth:
        yield from map(function, items)
        return
    waiting: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(min(depth, threads))
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > depth:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@dataclass
class Batcher:
    """Its size halves whenever memory runs out, and stays there."""

    size: int = sys.maxsize

    def map[Item, Result](
        self, function: Callable[[list[Item]], Iterable[Result]], items: Iterable[Item]
    ) -> Iterator[Result]:
        """`function` gives one result for each item of a batch."""
        stream, waiting = iter(items), list[Item]()
        while waiting := waiting or list(islice(stream, self.size)):
            batch = waiting[: self.size]
            try:
                results = list(function(batch))
            except (MemoryError, RuntimeError) as error:
                if len(batch) == 1 or not lacks_memory(error):
                    raise
                self.size = len(batch) // 2  # tried outside this block, where the traceback holds no tensors
            else:
                del waiting[: len(batch)]
                yield from results


def lacks_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in NO_MEMORY)
