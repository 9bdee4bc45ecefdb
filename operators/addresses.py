"""Paths and URLs as a DAG gives them, with any credentials kept out of what Airflow stores and shows."""

import os
import re
from typing import Any
from urllib.parse import unquote

from airflow.sdk import XComArg
from airflow.sdk.log import mask_secret

_URL = re.compile(r"(?P<scheme>[\w+]+://)(?:(?P<user>[^/:]*(?::(?P<password>.*))?)@)?(?P<rest>[^?]*)(\?.*)?")


def without_credentials(address: str) -> str:
    """A URL without its user, password and query. Anything else stays as it is."""
    url = _URL.fullmatch(address)
    return url["scheme"] + url["rest"] if url else address


class Concealed:
    """A templated URL that may hold credentials. Airflow stores and shows `str()` of such an object."""

    template_fields = ("url",)

    def __init__(self, url: str) -> None:
        self.url = url

    def __repr__(self) -> str:
        return without_credentials(self.url)


type Address = str | os.PathLike[str] | XComArg | Concealed


def conceal(address: Any) -> Any:
    """An `Address`, or a list of them."""
    if isinstance(address, list | tuple):
        return list(map(conceal, address))
    if isinstance(address, os.PathLike):
        return os.fspath(address)
    if isinstance(address, str) and without_credentials(address) != address:
        return Concealed(address)
    return address


def reveal(address: Address) -> str:
    """The whole text of a rendered address. From here on, the task's log masks its password."""
    text = address.url if isinstance(address, Concealed) else str(address)
    if (url := _URL.fullmatch(text)) and url["password"]:
        mask_secret([url["password"], unquote(url["password"])])
    return text
