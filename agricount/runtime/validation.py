"""The base of every settings file: unknown keys and odd values are named, never ignored."""

import tomllib
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict, ValidationError

from agricount.runtime.errors import AgricountError
from agricount.runtime.files import read_text


class Checked(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: object, source: object) -> Self:
        """From a dict or JSON text. `source` is named in the error."""
        try:
            if isinstance(values, str):
                return cls.model_validate_json(values)
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
                for fault in error.errors()[:4]
            )
            raise AgricountError(f"{source}: {'; '.join(faults)}.") from error

    @classmethod
    def from_toml(cls, path: Path) -> Self:
        try:
            return cls.parse(tomllib.loads(read_text(path, limit_mb=1)), path)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise AgricountError(f"{path} is not valid TOML: {error}.") from error
