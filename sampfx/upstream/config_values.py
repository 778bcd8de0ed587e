"""Let a config set the values from which its base computes other fields.

mmengine runs a base before its child, so a child's `steps = 900` would change nothing. A base may
list such names in a line `overridable = [...]`. A config that inherits from it is then read twice:
first to learn their final values, and then with those values put in just before that line.
"""

import re
from contextvars import ContextVar
from pathlib import Path
from typing import Any

_LINE = re.compile(rb"^(?=overridable = )", re.MULTILINE)
# None outside of any config; empty during the first reading.
_values: ContextVar[dict | None] = ContextVar("values", default=None)


def pass_values_to_bases(config_class: Any) -> None:
    """Patch mmengine's `Config`."""
    read, copy_text = config_class._file2dict, config_class._substitute_predefined_vars

    def read_with(values: dict, *args: Any, **kwargs: Any) -> tuple:
        token = _values.set(values)
        try:
            return read(*args, **kwargs)
        finally:
            _values.reset(token)

    def read_twice(*args: Any, **kwargs: Any) -> tuple:
        if _values.get() is not None:  # a base
            return read(*args, **kwargs)
        first = read_with({}, *args, **kwargs)
        names = first[0].get("overridable", ())
        values = {name: value for name, value in first[0].items() if name in names}
        return read_with(values, *args, **kwargs) if values else first

    def copy_with_values(filename: str, temporary: str) -> None:
        copy_text(filename, temporary)
        if values := _values.get():
            # On the same line, so that errors keep their line numbers.
            given = "".join(f"{name} = {value!a}; " for name, value in values.items()).encode()
            Path(temporary).write_bytes(_LINE.sub(lambda _: given, Path(temporary).read_bytes()))

    config_class._file2dict = staticmethod(read_twice)
    config_class._substitute_predefined_vars = staticmethod(copy_with_values)
