"""Writing curves and pictures for DVCLive and TensorBoard, in the background."""

import logging
import tempfile
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from dvclive import Live
from tensorboardX import SummaryWriter

from savipp_core import storage
from savipp_core.images import Image
from savipp_core.outputs import keep_out_of_git
from savipp_model.runs.folder import CURVES
from savipp_model.runs.job import TrainingJob, clear_metrics
from savipp_model.training.curves import Point

_PICTURES = "plots/images/masks"
# Orbax says so at every save that does without OCDBT.
logging.getLogger("absl").addFilter(lambda said: "Skipping merge of OCDBT" not in str(said.msg))


class _FilesOnly(Live):
    """DVCLive would run `dvc init` in the user's repository, post to Studio, and delete files."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), save_dvc_exp=False, dvcyaml=None)

    def _init_dvc(self) -> None:
        pass

    def _init_studio(self) -> None:
        pass

    def _init_cleanup(self) -> None:
        pass


class Logs(ExitStack):
    """Pictures hold the dataset's frames, so they go in the run folder, which is not pushed."""

    def __init__(self, job: TrainingJob, earlier: Sequence[Point], start: int) -> None:
        """`earlier` are the points up to the step that the run starts from."""
        super().__init__()
        self._copies: dict[str, Path] = {}
        self._uploaded: dict[Path, tuple[int, int]] = {}
        self._is_private = job.dataset.manifest.origin != "simulated"
        self._own_curves = storage.join(job.out, CURVES)
        clear_metrics(job.curves)
        for path in storage.files_in(storage.join(self._own_curves, _PICTURES)):
            if (step := Path(path).stem).isdecimal() and int(step) > start:
                storage.delete(path)
        self._live = _FilesOnly(self._local(job.curves))
        self._pictures = self._local(self._own_curves)
        events = self._local(storage.join(job.out, "tensorboard", job.record.fingerprint[:16]))
        if self._is_private and not storage.is_remote(job.out):
            keep_out_of_git(events.parent)
        self.callback(self._upload)
        self._board = SummaryWriter(str(events), purge_step=start + 1, filename_suffix=f".{start}")
        self.callback(self._board.close)
        for point in earlier:
            self._log_metrics(point)
        self._thread = self.enter_context(ThreadPoolExecutor(1))
        self._last: Future[None] = self._thread.submit(self._upload)
        self.callback(lambda: self._last.result())

    def add(self, point: Point, picture: Image | None) -> None:
        self._last.result()  # which raises the failure of the write before
        self._last = self._thread.submit(self._write, point, picture)

    def _write(self, point: Point, picture: Image | None) -> None:
        step = int(point["step"])
        self._log_metrics(point)
        for name in sorted(point.keys() - {"step"}):
            self._board.add_scalar(name.replace("validation_", "validation/"), point[name], step)
        if picture is not None:
            if self._is_private and not storage.is_remote(self._own_curves):
                keep_out_of_git((self._pictures / _PICTURES).parent)
            _FilesOnly(self._pictures).log_image(f"masks/{step}.png", picture)
            self._board.add_image("validation/masks", picture, step, dataformats="HWC")
        self._board.flush()
        self._upload()

    def _log_metrics(self, point: Point) -> None:
        self._live.step = int(point["step"])
        for name in sorted(point.keys() - {"step"}):
            self._live.log_metric(name, point[name])
        self._live.make_summary()

    def _local(self, folder: str) -> Path:
        """DVCLive writes local files only, so a folder in a bucket has a stand-in."""
        if storage.is_remote(folder) and folder not in self._copies:
            scratch = tempfile.TemporaryDirectory(prefix="savipp-logs-")
            self._copies[folder] = Path(self.enter_context(scratch))
        return self._copies.get(folder) or Path(folder)

    def _upload(self) -> None:
        for folder, copy in self._copies.items():
            for name in storage.names_under(str(copy)):
                status = (copy / name).stat()
                if self._uploaded.get(copy / name) != (
                    version := (status.st_size, status.st_mtime_ns)
                ):
                    storage.copy(str(copy / name), storage.join(folder, name))
                    self._uploaded[copy / name] = version
