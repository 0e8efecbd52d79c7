"""YAML files as checked, frozen objects."""

from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from espnet2_reina.errors import UserError, located
from espnet2_reina.files import read_text, write_text


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, of which PyYAML would keep the last."""

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in lines:
                raise UserError(
                    f"line {key.start_mark.line + 1}: {key.value} is given twice, first on line {lines[key.value]}"
                )
            lines[key.value] = key.start_mark.line + 1
        return node


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        values = yaml.load(text, _Loader)
    except UserError as error:
        raise UserError(f"{path}, {error}; keep one") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold `key: value` lines")
    return values


class Config(BaseModel):
    """Settings that reject unknown keys, so that a misspelt one is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            causes = (
                f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}".removeprefix(": ")
                for e in error.errors()
            )
            raise UserError("; ".join(causes).replace("Extra inputs are not permitted", "unknown key")) from None

    @classmethod
    def read(cls, path: Path) -> Self:
        values = read_yaml(path)
        with located(path):
            return cls.parse(values)

    def write(self, path: Path) -> None:
        write_text(path, yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, default_flow_style=None))
