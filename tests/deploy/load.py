"""A steady, bounded stream of requests that remembers every failure."""

import itertools
import threading
import time

from tests.deploy.cluster import client
from tests.servers import wait_until


class Load:
    """While entered, calls `request(http)` up to `rate` times a second. It fails by raising."""

    def __init__(self, url, request, rate=40, clients=4, max_seconds=280):
        self.failures = []
        self.answered = 0
        self._last_answer = time.monotonic()
        self._deadline = time.monotonic() + max_seconds
        self._answers = itertools.count(1)
        self._stopped = threading.Event()
        self._threads = [
            threading.Thread(target=self._call, args=(url, request, clients / rate))
            for _ in range(clients)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        for thread in self._threads:
            thread.join()

    def wait_for_answers(self, more=20):
        wanted = self.answered + more
        wait_until(lambda: self.failures or self.answered >= wanted)
        assert not self.failures

    def is_stuck(self):
        return time.monotonic() - self._last_answer > 1

    def _call(self, url, request, interval):
        with client(url) as http:
            due = time.monotonic()
            while not self._stopped.wait(due - time.monotonic()) and due < self._deadline:
                due = time.monotonic() + interval
                try:
                    request(http)
                except Exception as error:
                    self.failures.append(repr(error))
                else:
                    self.answered, self._last_answer = next(self._answers), time.monotonic()
