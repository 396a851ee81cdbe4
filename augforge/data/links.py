"""Web addresses as data. An export link often carries a token, which nothing that augforge shows or stores may hold."""

import re
from typing import Any

HIDDEN = "?..."
_LINK = re.compile(r"""(https?://)(?:[^\s/?#]*@)?([^\s?#]*)([?#]\S*?)?(?=[,}\]'"]*(?:\s|$))""", re.I)


def is_link(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


def without_secrets(value: Any) -> Any:
    """Text or JSON, with the user, password, query and fragment taken from every link in it."""
    if isinstance(value, dict):
        return {key: without_secrets(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(without_secrets, value))
    if not isinstance(value, str):
        return value
    text = value.replace(" ", "%20") if is_link(value) else value
    return _LINK.sub(lambda found: f"{found[1]}{found[2]}{HIDDEN if found[3] else ''}", text)


def last_part(name: str) -> str:
    """A link's file name, without its query. Any other name stays as it is."""
    return str(without_secrets(name).removesuffix(HIDDEN).rstrip("/").rpartition("/")[2]) if is_link(name) else name
