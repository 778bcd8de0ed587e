"""The errors for what a user can mend."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line that names the cause."""


class ImageError(InputError):
    """One photograph cannot be done, though others can."""


class ImagesNotFoundError(InputError):
    """None of the photographs that a file lists is where they were looked for."""
