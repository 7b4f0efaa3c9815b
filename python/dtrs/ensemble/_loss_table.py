"""The table of losses that a verbose `GradientBoosting` prints, as scikit-learn's does."""

from time import perf_counter


class LossTable:
    """Prints every round if `verbose` is above 1, and else rounds 1 to 10, 20 to 100, and so on."""

    def __init__(self, verbose: int, first: int, total: int, *, out_of_bag: bool) -> None:
        self._verbose, self._first, self._total = verbose, first, total
        self._out_of_bag, self._began = out_of_bag, perf_counter()
        self._print("Iter", "Train Loss", "OOB Improve", "Remaining Time")

    def add(self, rounds: int, loss: float, improvement: float) -> None:
        done = rounds - self._first
        if self._verbose > 1 or done % 10 ** (len(str(done)) - 1) == 0:
            left = (perf_counter() - self._began) / done * (self._total - rounds)
            self._print(str(rounds), f"{loss:.4f}", f"{improvement:.4f}", f"{left:.2f}s")

    def _print(self, rounds: str, loss: str, improvement: str, left: str) -> None:
        if self._verbose:
            cells = [loss, improvement, left] if self._out_of_bag else [loss, left]
            print(rounds.rjust(10), *(cell.rjust(16) for cell in cells))
