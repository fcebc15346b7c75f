"""Turning figures into files, on several cores."""

import io
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from joblib import delayed, effective_n_jobs
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from .. import _memo
from .._garbage import freeze_garbage_collector
from .._workers import cancel_on_exit, open_worker_pool, preload_workers
from ._logging import suppress_info_logs

PAGE_FORMATS = ("svg",)
FILE_FORMATS = ("png", "pdf")
# In a vector format, dpi is that of the parts drawn as pixels.
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"dpi": 150},
    "png": {"dpi": 300, "pil_kwargs": {"compress_level": 2}},
    "pdf": {"dpi": 300},
}
_STYLE = {
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "text.hinting": "no_hinting",  # so that text is as wide in the PNG as in the vector formats
}
_PRELOADED = ("hetnet_omics.pl:summary", __name__)
_MAX_WORKERS = 4  # Each has to load the libraries and the cohort.


@dataclass(frozen=True)
class RenderedFigure:
    """A drawn figure."""

    files: dict[str, bytes]  # by format
    width: float  # inches

    def save(self, stem: Path) -> None:
        """Write the formats that a directory has."""
        stem.parent.mkdir(exist_ok=True)
        for suffix in FILE_FORMATS:
            stem.with_suffix(f".{suffix}").write_bytes(self.files[suffix])


FigureTask = tuple[Callable[[], Any], Sequence[str]]  # what draws a figure, and its formats
Outcomes = dict[str, RenderedFigure | ValueError]  # by name: each figure, or why the data do not allow it


def render_figure(draw: Callable[[], Any], formats: Sequence[str]) -> RenderedFigure:
    """Draw one figure in each format, and leave no figure open."""
    already_open = set(plt.get_fignums())
    files = {}
    try:
        with plt.ioff(), plt.rc_context(_STYLE):  # type: ignore[arg-type]
            figure = draw().figure
            plt.close(figure)
            _fix_layout(figure)
            for suffix in formats:
                figure.savefig(file := io.BytesIO(), format=suffix, **_SAVE_OPTIONS[suffix])
                files[suffix] = file.getvalue()
            return RenderedFigure(files, figure.get_figwidth())
    finally:
        for number in set(plt.get_fignums()) - already_open:
            plt.close(number)


def _fix_layout(figure: Figure) -> None:
    """Lay the figure out once for all formats. With a layout engine, each ``savefig`` draws it twice."""
    FigureCanvasAgg(figure)
    figure.set_dpi(_SAVE_OPTIONS["png"]["dpi"])  # The PNG then reuses the measurements of text.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
    figure.set_layout_engine(None)  # "none" would leave a placeholder engine


class RenderQueue(ExitStack):
    """Draws figures in worker processes while the caller goes on. With one core, ``collect`` draws them."""

    def __init__(self, n_jobs: int) -> None:
        super().__init__()
        self._n_jobs = n_jobs
        self._running: list[Iterator[Outcomes]] = []
        self.enter_context(preload_workers(n_jobs, _PRELOADED))

    def submit(self, tasks: Mapping[str, FigureTask]) -> None:
        """Start these figures, in one batch for each worker."""
        n_workers = min(effective_n_jobs(self._n_jobs), _MAX_WORKERS)
        if n_workers == 1:
            self._running.append(_render_batch(batch) for batch in [tasks])
            return
        style = {name: plt.rcParams[name] for name in plt.rcParams if not name.startswith("backend")}
        # joblib would pickle the cohort for each batch, in a thread, while the caller may change it.
        pickled = pickle.dumps((tasks, _memo.results))
        batches = [list(tasks)[offset::n_workers] for offset in range(n_workers)]
        calls = [delayed(_render_in_worker)(pickled, names, style, os.getpid()) for names in batches if names]
        self._running.append(self.start_calls(calls))

    def start_calls(self, calls: Iterable[Any]) -> Iterator[Any]:
        """The results of joblib's delayed ``calls``, which take their turn among the figures."""
        return self.enter_context(cancel_on_exit(open_worker_pool(self._n_jobs)(calls)))

    def collect(self) -> Outcomes:
        """Wait for all figures that were submitted."""
        return {
            name: outcome for batches in self._running for batch in batches for name, outcome in batch.items()
        }


@suppress_info_logs()
@freeze_garbage_collector()
def _render_in_worker(pickled: bytes, names: list[str], style: Any, caller_pid: int) -> Outcomes:
    if os.getpid() != caller_pid:
        plt.switch_backend("agg")
    tasks, memoized = pickle.loads(pickled)
    _memo.results.update(memoized)
    with plt.rc_context(style):
        return _render_batch({name: tasks[name] for name in names})


def _render_batch(tasks: Mapping[str, FigureTask]) -> Outcomes:
    outcomes: Outcomes = {}
    for name, (draw, formats) in tasks.items():
        try:
            outcomes[name] = render_figure(draw, formats)
        except ValueError as error:
            outcomes[name] = error
    return outcomes
