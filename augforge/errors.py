"""Errors that are shown without a traceback, and the wording that they share."""

import errno
import os
from collections.abc import Iterable
from difflib import get_close_matches

Place = tuple[str | int, ...]


class AugforgeError(Exception):
    """A failure with a complete message."""

    exit_status = 1


class UserError(AugforgeError):
    """The recipe, the data or the command line is at fault."""

    exit_status = 2


class OptionError(UserError):
    """An option is wrong. `at` is its path within the options, from which the recipe's line is found."""

    def __init__(self, message: str, at: Place = ()) -> None:
        super().__init__(message)
        self.at = at


class MissingExtra(OptionError):
    def __init__(self, extra: str, needed_by: str = "it") -> None:
        super().__init__(f'{needed_by} needs the {extra} extra: pip install "augforge[{extra}]"')


def storage_trouble(error: BaseException) -> str | None:
    """A message, if a disk is at fault. Libraries wrap the system's error in their own, so this goes by its words."""
    text = str(error)
    if any(words in text for words in (*map(os.strerror, (errno.ENOSPC, errno.EDQUOT)), "disk is full")):
        remedy = "Free some space, as `augforge cache --clear` does, or move --out or AUGFORGE_CACHE"
        return f"a disk is full ({text}). {remedy}. Finished work is kept; the same command goes on from there."
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES):
        return f"cannot use {error.filename} ({error.strerror}). If it is in the cache, set AUGFORGE_CACHE."
    return None


def suggest(word: object, choices: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest known one or, if they are few, all of them."""
    known = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(word).lower(), known, n=1):
        return f' Did you mean "{known[close[0]]}"?'
    return f" Choose from: {', '.join(known.values())}." if 0 < len(known) <= 20 else ""


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{count:,} {noun}{ending}"
