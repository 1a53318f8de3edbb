"""Notes and progress bars for long calls."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from forage._forage import Job
from forage._options import in_python_terms

# A call that ends sooner draws no bar.
QUIET_SECONDS = 0.5


class Reporter:
    """Writes to `sys.stderr`, which a notebook shows, unlike the process's standard error."""

    def __init__(self, verbose: bool) -> None:
        self.verbose = verbose
        self.started = time.monotonic()
        self.bar: Any = None

    def note(self, text: str) -> None:
        if self.verbose:
            self.clear()
            sys.stderr.write(in_python_terms(text))

    def show(self, stage: str, fraction: float | None, detail: str) -> None:
        if not self.verbose or time.monotonic() - self.started < QUIET_SECONDS:
            return
        if self.bar is None or self.bar.desc != stage:
            from tqdm import tqdm

            self.clear()
            middle = "" if fraction is None else " {percentage:3.0f}%|{bar:30}| {remaining} left"
            self.bar = tqdm(
                desc=stage, total=1, initial=fraction or 0, leave=False, bar_format=f"{{desc}}{middle}{{postfix}}"
            )
        self.bar.n = fraction or 0
        self.bar.set_postfix_str(detail)

    def clear(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None


@contextmanager
def running(threads: int | None, verbose: bool) -> Iterator[Job]:
    """A job for one native call."""
    if threads is not None and threads < 1:
        raise ValueError(f"threads: must be 1 or more, not {threads}")
    reporter = Reporter(verbose)
    try:
        yield Job(threads or 0, reporter)
    except ValueError as error:
        error.args = (in_python_terms(str(error)),)
        raise
    finally:
        reporter.clear()
