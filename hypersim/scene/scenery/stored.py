"""A workcell's scenery in its artifact."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import TypeAdapter

from hypersim.render.scene import Lighting
from hypersim.render.sheet import save_png
from hypersim.scene.scenery.tabletop import Tabletop
from hypersim.scene.scenery.texels import TexelGrid

RECORD_FILE, PANORAMA_FILE = "scenery.json", "panorama.png"
TEXTURE_FILE, OPEN_FILE = "tabletop.png", "tabletop_open.png"


@dataclass(frozen=True, eq=False)
class Scenery:
    """What a workcell takes from its scan, besides the splats."""

    lighting: Lighting
    panorama: np.ndarray
    tabletop: Tabletop | None
    """None unless the work surface is a table of the scan."""

    def write(self, folder: Path) -> None:
        """Writes the record and the pictures into a workcell's folder."""
        record = {"lighting": asdict(self.lighting), "tabletop": None}
        save_png(folder / PANORAMA_FILE, self.panorama)
        if top := self.tabletop:
            grid = top.grid
            record["tabletop"] = {"outline": top.outline.tolist(), "corner": grid.corner.tolist(), "texel": grid.texel}
            save_png(folder / TEXTURE_FILE, top.texture)
            save_png(folder / OPEN_FILE, top.is_open)
        (folder / RECORD_FILE).write_text(json.dumps(record, indent=1))

    @classmethod
    def read(cls, folder: Path) -> "Scenery | None":
        """The scenery in a workcell's folder, or None if it has none, as those of version 0.2 do not."""
        if not (folder / RECORD_FILE).exists():
            return None
        record, tabletop = json.loads((folder / RECORD_FILE).read_text()), None
        if top := record["tabletop"]:
            texture = _read_png(folder / TEXTURE_FILE)
            grid = TexelGrid(np.array(top["corner"]), top["texel"], texture.shape[:2])
            tabletop = Tabletop(np.array(top["outline"]), grid, texture, _read_png(folder / OPEN_FILE))
        return cls(
            TypeAdapter(Lighting).validate_python(record["lighting"]), _read_png(folder / PANORAMA_FILE), tabletop
        )


def _read_png(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image)
