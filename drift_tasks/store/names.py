"""Run ids, and the paths in the output folder that derive from them."""

import re
from datetime import UTC, datetime
from hashlib import sha256

# Lower case only, since some file systems ignore case. No dot, which sets off what `safe_name` appends.
_PLAIN = re.compile(r"[a-z0-9][a-z0-9_-]{0,47}")
_RUN_ID = re.compile(r"[a-z0-9][a-z0-9_.-]{0,79}_[0-9a-zTZ.]{1,32}")

INDEX_PATH = "reports/index.html"


def digest(text: str, length: int) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:length]


def safe_name(name: str) -> str:
    """A file name that no other text maps to, and that no reader of Parquet folders takes for hidden."""
    if _PLAIN.fullmatch(name):
        return name
    readable = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:32]
    return f"{readable or 'x'}.{digest(name, 16)}"


def audit_key(audit: str, for_check: bool) -> str:
    """A log's audit and its check share a default name, and must not replace each other."""
    return safe_name(audit) + (".check" if for_check else "")


def run_id_of(key: str, as_of: datetime | None, content_hash: str | None) -> str:
    if as_of is None:
        return f"{key}_{digest(content_hash or '', 16)}"
    stamp = as_of.astimezone(UTC).replace(tzinfo=None).isoformat()
    return f"{key}_{re.sub('[-:]', '', stamp)}Z"


def is_run_id(text: str) -> bool:
    return bool(_RUN_ID.fullmatch(text))


def key_of(run_id: str) -> str:
    return run_id.rpartition("_")[0]


def table_path(table: str, run_id: str) -> str:
    return f"{table}/{run_id}.parquet"


def report_path(run_id: str) -> str:
    return f"reports/{run_id}.html"


def models_path(run_id: str) -> str:
    return f"models/{run_id}"
