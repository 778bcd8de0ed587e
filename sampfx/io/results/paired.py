"""A stream of results beside the annotated images that they are for."""

import logging
from collections import Counter
from collections.abc import Container, Iterable, Iterator

from sampfx.errors import InputError
from sampfx.io.annotations import AnnotatedImage, Annotations
from sampfx.io.naming import some_of
from sampfx.io.results import ImageResults, Origin
from sampfx.io.results.pairing import Pairing

logger = logging.getLogger(__name__)


def pair_results(
    results: Iterable[ImageResults], annotations: Annotations, skip_unlisted: bool = False
) -> Iterator[tuple[AnnotatedImage, ImageResults]]:
    """Yield each image's results with that image, as `Pairing` finds it, and with RLEs.

    A result without a mask, beside others that have one, gets an empty mask and is counted in
    the log. Results for images that are not listed are an error, at the end, unless they have
    names and every listed image has results too. So is a listed image that their run lacks.

    Args:
        skip_unlisted: The results may be for any set of images.
    """
    pairing, origin, left_out = Pairing(annotations), Origin([]), Counter[str]()
    seen: dict[int | str, str] = {}
    unlisted: list[str] = []
    by_stems, are_named = None, True
    for found in results:
        if found.origin is not origin:
            pairing, origin = Pairing(annotations, found.origin.photographs), found.origin
        key, name = found.image_id, found.file_name
        if not name and by_stems is None:
            by_stems = pairing.uses_stems(found.ids)
        image = pairing.find_stem(key) if not name and by_stems else pairing.find(key, name)
        label = name or repr(key)
        if image is None:
            if not skip_unlisted:
                pairing.check_unlisted(key, name)
                unlisted.append(label)
                are_named &= bool(name)
        elif image.id in seen:
            raise InputError(
                f"{found.path}: image {image.id!r}, {image.file_name}, has two sets of results: "
                f"for {seen[image.id]} and for {label}"
            )
        else:
            seen[image.id] = label
            if not image.height:
                image = image.of_size(*found.implied_size())
            yield image, found.with_rles(image, left_out)
    if not skip_unlisted:
        _check_covered(origin, pairing, seen)
    if origin.is_outrun:
        logger.warning("%s is of an earlier run than the unfinished one there", origin.files[0])
    if unlisted:
        message = f"{annotations.path} lacks {len(unlisted)} images with results"
        if not are_named or len(seen) < len(annotations.images):
            raise InputError(f"{message}: {some_of(unlisted)}")
        logger.warning("%s, which are left out: %s", message, some_of(unlisted))
    for what, count in (+left_out).items():
        logger.warning("The results for %s have %d %s", annotations.path, count, what)


def _check_covered(origin: Origin, pairing: Pairing, seen: Container[int | str]) -> None:
    """Refuse to take a photograph that a run could not do for one without objects."""
    images = {name: pairing.find("", name) for name in origin.lacks}
    if origin.lacks_unnamed:
        images = {image.file_name: image for image in pairing.annotations.images}
    if listed := [name for name, image in images.items() if image and image.id not in seen]:
        raise InputError(
            f"the run is unfinished: it lacks {some_of(listed)}; mend them and run it "
            f"again, or take them out of {pairing.annotations.path}"
        )
