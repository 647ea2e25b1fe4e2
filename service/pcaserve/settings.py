"""Every setting, read from `PCASERVE_*` environment variables. docs/settings.md explains them."""

import ipaddress
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, ByteSize, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_MIB = 1 << 20
_GIB = 1 << 30


def _split_on_commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


_CommaSeparated = BeforeValidator(_split_on_commas)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PCASERVE_", frozen=True, env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    workers: PositiveInt = 1
    database_url: SecretStr = SecretStr("sqlite:///pcaserve.db")
    scratch_dir: Path = Field(default_factory=lambda: Path(tempfile.gettempdir()))

    write_keys: Annotated[tuple[SecretStr, ...], NoDecode, _CommaSeparated] = ()
    read_keys: Annotated[tuple[SecretStr, ...], NoDecode, _CommaSeparated] = ()
    auth: Literal["on", "off"] = "on"

    max_body_bytes: ByteSize = ByteSize(8 * _GIB)
    max_unpacked_bytes: ByteSize = ByteSize(16 * _GIB)
    max_document_bytes: ByteSize = ByteSize(256 * _MIB)
    max_columns: PositiveInt = 100_000
    cache_bytes: ByteSize = ByteSize(512 * _MIB)

    max_requests: PositiveInt = 2048
    max_fits: PositiveInt = 2
    max_queued_fits: int = Field(64, ge=0)
    max_batches: PositiveInt = 2
    max_queued_batches: int = Field(128, ge=0)

    keep_alive_seconds: PositiveInt = 620
    slow_client_seconds: PositiveFloat = 15
    drain_delay_seconds: int = Field(0, ge=0)
    drain_seconds: PositiveInt = 25

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_scoring: bool = False
    max_metric_models: int = Field(1000, ge=0)

    @property
    def has_keys(self) -> bool:
        return bool(self.write_keys or self.read_keys)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
