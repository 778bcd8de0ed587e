"""mmengine's training loops, such that a resumed training equals an uninterrupted one.

mmengine restores weights, optimiser and schedulers. It does not restore the random streams, it
loads every batch that it skips, and it leaves out the validation that follows a checkpoint, by
which `ReduceOnPlateauLR` steers. Here the random numbers of a batch and of a step depend only on
the seed, the rank and the step's number, so there is no stream to restore.
"""

import random
from collections.abc import Iterator
from itertools import chain, count, islice, repeat
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, find_latest_checkpoint
from torch.utils.data import DataLoader, Dataset

from sampfx.errors import InputError

# Kept in the message hub, and so in checkpoints.
_PAST_CHECKPOINT = "iter_past_its_checkpoint"
_EPOCH_START = "epoch_and_its_first_iter"
_DATA, _MODEL = range(2)
_LOADER_FIELDS = (
    *("collate_fn", "num_workers", "prefetch_factor", "pin_memory", "timeout"),
    *("worker_init_fn", "multiprocessing_context"),
)


def _seed_all(*numbers: int) -> None:
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


class _SeededBatches(Dataset):
    def __init__(self, dataset: Dataset, seed: int, rank: int) -> None:
        self.dataset, self.seed, self.rank = dataset, seed, rank

    def __getitem__(self, batch: tuple[int, list]) -> list:
        step, indices = batch
        _seed_all(self.seed, self.rank, step, _DATA)
        return [self.dataset[index] for index in indices]


class _Loader:
    """What hooks see as the data loader. It is the config's, except that the loop iterates it."""

    def __init__(self, loader: DataLoader, loop: "_Resumable") -> None:
        self._loader, self._loop = loader, loop

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def __len__(self) -> int:
        return len(self._loader)

    def __iter__(self) -> Iterator:
        return self._loop._batches()


class _Resumable:
    runner: Any
    dataloader: Any
    val_begin: int
    val_interval: int
    _iter: int

    def __init__(self, runner: Any, dataloader: DataLoader | dict, *args: Any, **kwargs: Any):
        _check_start(runner)
        apart = runner._randomness_cfg.get("diff_rank_seed", False)
        loader = runner.build_dataloader(dataloader, runner.seed, apart)
        self._sampler = getattr(loader.batch_sampler, "sampler", loader.sampler)
        self._shares_seed = getattr(self._sampler, "seed", None) == runner.seed
        super().__init__(runner, _Loader(loader, self), *args, **kwargs)  # type: ignore[call-arg]

    def _batches(self) -> Iterator:
        raise NotImplementedError

    def _load(self, index_lists: Iterator[list], skipped: int) -> Iterator:
        """The batches from the present step on. Of the skipped ones, only indices are drawn."""
        if self._shares_seed:  # a training without a fixed seed has just resumed to its first one
            self._sampler.seed = self.runner.seed
        dataset = _SeededBatches(self.dataloader.dataset, self.runner.seed, self.runner.rank)
        batches = enumerate(islice(index_lists, skipped, None), self._iter)
        fields = {name: getattr(self.dataloader, name) for name in _LOADER_FIELDS}
        yield from DataLoader(dataset, batch_size=None, sampler=batches, **fields)

    def run_iter(self, *args: Any, **kwargs: Any) -> None:
        _seed_all(self.runner.seed, self.runner.rank, self._iter, _MODEL)
        super().run_iter(*args, **kwargs)  # type: ignore[misc]

    def _decide_current_val_interval(self) -> None:
        """mmengine calls this after a checkpoint is saved, just before it validates."""
        self.runner.message_hub.update_info(_PAST_CHECKPOINT, self._iter)
        super()._decide_current_val_interval()  # type: ignore[misc]

    def _validate_if_left_out(self, progress: int) -> None:
        if not progress or self.runner.message_hub.get_info(_PAST_CHECKPOINT) == self._iter:
            return
        self._decide_current_val_interval()
        is_due = progress >= self.val_begin and progress % self.val_interval == 0
        if is_due and self.runner.val_loop is not None:
            self.runner.val_loop.run()
            self.runner.model.train()


@LOOPS.register_module()
class ResumableIterLoop(_Resumable, IterBasedTrainLoop):
    """mmengine's `IterBasedTrainLoop`, made to continue exactly where it was interrupted.

    It takes the same arguments. It seeds each batch and each step by its number.
    """

    def run(self) -> Any:
        # OneDL's fork of mmengine would skip in the sampler, where `_batches` does so already.
        batches = self.dataloader_iterator
        batches.skip_iter = lambda steps: [next(batches) for _ in range(steps)]
        return super().run()

    def _batches(self) -> Iterator:
        done = self._iter
        yield from repeat(None, done)  # which mmengine takes and throws away
        yield from self._load(chain.from_iterable(map(self._index_lists, count())), done)

    def _index_lists(self, epoch: int) -> Iterator[list]:
        if not len(self.dataloader):
            raise InputError("the training set has fewer images than one batch")
        if hasattr(self._sampler, "set_epoch"):
            self._sampler.set_epoch(epoch)
        return iter(self.dataloader.batch_sampler)

    def run_iter(self, *args: Any, **kwargs: Any) -> None:
        self._validate_if_left_out(self._iter)
        super().run_iter(*args, **kwargs)


@LOOPS.register_module()
class ResumableEpochLoop(_Resumable, EpochBasedTrainLoop):
    """mmengine's `EpochBasedTrainLoop`, made to continue exactly where it was interrupted.

    It takes the same arguments, and can also resume in the middle of an epoch.
    """

    def run_epoch(self) -> None:
        hub = self.runner.message_hub
        if hub.get_info(_EPOCH_START, (None,))[0] != self._epoch:
            hub.update_info(_EPOCH_START, (self._epoch, self._iter))
            self._validate_if_left_out(self._epoch)
        super().run_epoch()

    def _batches(self) -> Iterator:
        done = self._iter - self.runner.message_hub.get_info(_EPOCH_START)[1]
        # Lazily, for the sampler may yet get its seed.
        yield from self._load((batch for batch in self.dataloader.batch_sampler), done)


def _check_start(runner: Any) -> None:
    """mmdet's `--resume` clears `load_from`, even if there is nothing to resume."""
    if not runner._resume or runner._load_from or not runner.cfg.filename:
        return
    if find_latest_checkpoint(runner.work_dir) is None and (
        weights := Config.fromfile(runner.cfg.filename).get("load_from")
    ):
        raise InputError(
            f"{runner.work_dir} has no checkpoint to resume, and --resume would train without "
            f"{weights}: start without it"
        )
