"""What a run keeps of each photograph's proposals."""

from dataclasses import dataclass
from typing import Any

from sampfx.errors import InputError
from sampfx.inference.objects.choice import area_range
from sampfx.inference.proposals import Proposals, check_selection


@dataclass(frozen=True)
class Choice:
    """The arguments of `Proposals.objects` if `objects` is set, and else of `Proposals.select`."""

    objects: bool = False
    top: int | None = None
    min_score: float | None = None
    max_overlap: float | None = None
    min_area: float | None = None
    max_area: float | None = None

    def __post_init__(self) -> None:
        check_selection(self.top, self.min_score, self.max_overlap)
        area_range(self.min_area, self.max_area)
        if self.objects and self.max_overlap is not None:
            raise InputError("objects share no pixels: leave out --max-overlap")
        if not self.objects and (self.min_area, self.max_area) != (None, None):
            raise InputError("--min-area and --max-area need --objects")

    @property
    def shows_all(self) -> bool:
        """Whoever has chosen one mask per object wants to see them all."""
        return self.objects or (self.min_score is not None and self.max_overlap is not None)

    def for_proposer(self) -> dict[str, Any]:
        """The options that change what the model does, and so cannot wait for the choice."""
        if self.top is None or self.objects:
            return {}
        return {"top": self.top, "max_overlap": self.max_overlap}

    def restored(self, fields: dict[str, Any]) -> Proposals:
        return Proposals(**fields)

    def __call__(self, found: Proposals) -> Proposals:
        if self.objects:
            return found.objects(self.min_area, self.max_area, self.min_score)[: self.top]
        return found.select(self.top, self.min_score, self.max_overlap)
