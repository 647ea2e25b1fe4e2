"""How column names are compared, and what a name says about its column."""

import re
import unicodedata
from functools import lru_cache

from pcaserve.formats.cells import PADDING

_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
_UNIT_SUFFIX = re.compile(r"\s*[(\[].*")
_PLACEHOLDER = re.compile(r"|unnamed: \d+|__index_level_\d+__")  # pandas' names for no name
_LABEL = re.compile(
    r"""(.+\ )? (time|timestamp|stamp|date|datetime|epoch|id|uuid|index|idx)
        (\ (utc|local|[mun]?s))?
      | (time|timestamp|date|elapsed|unix|id) \ .+
      | (created|updated|recorded|measured) \ (at|on)
      | (row|sample|record|obs|observation|seq|sequence|step|cycle|frame|scan|line|serial|run)
        \ ? (no|nr|num|number|id)?
      | t | ts | t\ [mun]?s | sec | seconds? | minutes? | hours? | days? | weeks? | months? | years?
      | elapsed | unixtime | millis | tick | i | n | no | nr | num | number | key | counter
      | level\ 0 | zeit | zeitstempel | datum | fecha | hora | tiempo | temps""",
    re.VERBOSE,
)
_CLOCK = re.compile(r"time|stamp|epoch|date|zeit|^ts$")
_LONGEST_LABEL_NAME = 64


def fold(name: str) -> str:
    """The form in which names are compared: without letter case or padding."""
    # The apostrophe is the one that guards a name in a CSV reply from running as a formula.
    plain = unicodedata.normalize("NFC", name).strip(PADDING).removeprefix("'")
    return " ".join(plain.casefold().split())


def is_blank(name: str) -> bool:
    return _PLACEHOLDER.fullmatch(fold(name)) is not None


def is_label_name(name: str) -> bool:
    """Whether a header is blank, time-like or index-like."""
    return len(name) <= _LONGEST_LABEL_NAME and _is_label_name(name)


def is_clock_name(name: str) -> bool:
    return is_label_name(name) and _CLOCK.search(fold(name)) is not None


@lru_cache(maxsize=4096)
def _is_label_name(name: str) -> bool:
    words = _WORD_BREAK.sub(" ", _UNIT_SUFFIX.sub("", name)).strip().lower()
    return is_blank(name) or name == "#" or _LABEL.fullmatch(words) is not None
