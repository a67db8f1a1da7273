"""The texture statements of an OBJ file's materials."""

import re
from typing import NamedTuple

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPTION = re.compile(
    rf"-(?:(?P<name>[ost]|mm)(?P<numbers>(?:\s+{_NUMBER}){{1,3}})"
    r"|(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)\s+\S+)\s+"
)


class TextureMap(NamedTuple):
    """A texture's file. It is sampled at the mesh's (u, v) times `scale`, plus `offset`."""

    file: str
    scale: tuple[float, float] = (1.0, 1.0)
    offset: tuple[float, float] = (0.0, 0.0)


def parse_texture_map(arguments: str) -> TextureMap:
    """Parses what follows `map_Kd`: any options, such as `-s 2 2 1`, and then a file's name, which may hold spaces."""
    rest = arguments.strip()
    options = {}
    while match := _OPTION.match(rest):
        if match["name"]:
            options[match["name"]] = [float(number) for number in match["numbers"].split()]
        rest = rest[match.end() :]
    scale = [*options.get("s", [1.0]), 1.0]
    offset = [*options.get("o", [0.0]), 0.0]
    return TextureMap(rest.strip('"').replace("\\", "/"), (scale[0], scale[1]), (offset[0], offset[1]))
