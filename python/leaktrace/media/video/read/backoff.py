"""Exponential backoff, by the leak's clock."""


class Backoff:
    """Spaces out a costly search that keeps failing. Times are in seconds."""

    def __init__(self, least: float, most: float) -> None:
        self._least, self._most = least, most
        self.reset()

    def reset(self) -> None:
        self._wait, self._next = self._least, -float("inf")

    def allows(self, time: float) -> bool:
        if time < self._next:
            return False
        self._next, self._wait = time + self._wait, min(2 * self._wait, self._most)
        return True
