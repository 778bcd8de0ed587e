"""The endings by which Cellpose and others tell a photograph from the files that belong to it."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

MAP_ENDING = re.compile(r"[_-](cp_)?(masks?|labels?|instances?|seg)$", re.IGNORECASE)
PHOTOGRAPH_ENDING = re.compile(r"[_-](img|image|raw)$", re.IGNORECASE)
# What Cellpose computes from a photograph or from its labels, and leaves beside them.
BY_PRODUCT_ENDING = re.compile(
    r"_(cp_)?(flows|outlines|output|dP|cellprob)(_cp_masks)?$", re.IGNORECASE
)


def stem_of(name: str) -> str:
    """A relative path without its suffix, and with its accents composed."""
    return os.path.splitext(unicodedata.normalize("NFC", name))[0]


def photographs_by_key(names: Iterable[str]) -> dict[str, list[str]]:
    """The photographs that a map's stem may mean: `a_img.tif`, `a_img` and `a` mean `a_img.tif`."""
    whole, shortened = defaultdict(list), defaultdict(list)
    for name in names:
        for key in {unicodedata.normalize("NFC", name), stem_of(name)}:
            whole[key].append(name)
        shortened[PHOTOGRAPH_ENDING.sub("", stem_of(name))].append(name)
    return {**shortened, **whole}


def is_by_product(name: str, by_key: dict[str, list[str]]) -> bool:
    """Whether a file is named as Cellpose names what it derives from one of these photographs."""
    source, count = BY_PRODUCT_ENDING.subn("", stem_of(name))
    return count > 0 and source in by_key
