"""Model names, aliases, and references such as `pump@production`."""

import re
from typing import NamedTuple

from pcaserve.errors import Invalid, quote

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
ALIAS_PATTERN = r"[A-Za-z][A-Za-z0-9._-]{0,63}"
VERSION_PATTERN = r"[1-9][0-9]{0,8}"
MAX_VERSION = 999_999_999
LATEST = "latest"
DEFAULT_ALIAS = "production"


class Reference(NamedTuple):
    model: str
    target: int | str | None


def parse_reference(text: str) -> Reference:
    name, at, target = text.partition("@")
    model = check_name(name)
    if not at:
        return Reference(model, None)
    if re.fullmatch(VERSION_PATTERN, target):
        return Reference(model, int(target))
    if re.fullmatch(ALIAS_PATTERN, target):
        return Reference(model, target)
    raise Invalid(
        "invalid_name",
        f"{quote(target)} is neither a version nor an alias. "
        f"Write {model}@3, {model}@{DEFAULT_ALIAS} or {model}@{LATEST}.",
    )


def check_name(name: str) -> str:
    if re.fullmatch(NAME_PATTERN, name):
        return name
    remedy = (
        "This route takes the bare name, without @."
        if "@" in name
        else "Use up to 64 letters, digits, '.', '_' or '-', starting with a letter or digit."
    )
    raise Invalid("invalid_name", f"{quote(name)} is not a model name. {remedy}")


def check_alias(alias: str) -> str:
    if alias != LATEST and re.fullmatch(ALIAS_PATTERN, alias):
        return alias
    raise Invalid(
        "invalid_name",
        f"{quote(alias)} cannot be an alias. Use up to 64 letters, digits, '.', '_' or '-', "
        f"starting with a letter; {LATEST} is reserved.",
    )
