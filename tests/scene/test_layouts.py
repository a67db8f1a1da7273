import itertools
import pickle

import numpy as np
import pytest
from PIL import Image

from hypersim.scene import layouts
from hypersim.scene.layouts import SPLITS, generate_layouts, join_layouts, layout_seed, read_layouts
from tests.scene.factories import BIN_SORT, SURFACE, Scene


def generate(out, split, count, compute=layouts.INLINE):
    scene = Scene(BIN_SORT)
    generate_layouts(scene.settings, scene.catalog, SURFACE, split, count, 3, out, compute)
    return out


def described(layout):
    return [
        layout.index,
        layout.seed,
        *(vars(p) | {"cell_from_object": p.cell_from_object.tolist()} for p in layout.placements),
    ]


def test_the_table_holds_exactly_what_the_solver_draws(tmp_path):
    splits = {
        split: generate(tmp_path / split, split, count) for split, count in (("train", 4), ("demos", 0), ("eval", 2))
    }
    metrics = join_layouts(splits, Scene(BIN_SORT).catalog, SURFACE, tmp_path)
    train = read_layouts(tmp_path, "train")
    assert (metrics["layouts"], len(list(train)), len(read_layouts(tmp_path, "demos"))) == (6, 4, 0)
    assert described(train[-1]) == described(Scene(BIN_SORT).solver.solve(3, layout_seed(3, "train", 3)))
    assert [layout.index for layout in pickle.loads(pickle.dumps(train[1:3]))] == [1, 2]
    red, green, _ = np.array(Image.open(tmp_path / "preview.png")).astype(int).transpose(2, 0, 1)
    assert (red - green > 120).sum() > 4 * 200


def test_no_two_layouts_share_a_seed():
    keys = list(itertools.product((0, 1, 2**40 - 1), SPLITS, (0, 1, 999_999)))
    seeds = {layout_seed(*key) for key in keys}
    assert len(seeds) == len(keys)
    assert max(seeds) < 2**63


def test_a_killed_stage_resumes_to_the_same_layouts(tmp_path, monkeypatch):
    class Counting:
        def __init__(self, limit):
            self.limit, self.done = limit, 0

        def map(self, make_worker, items):
            for result in map(pickle.loads(pickle.dumps(make_worker))(), items):
                if self.done == self.limit:
                    raise KeyboardInterrupt
                self.done += 1
                yield result

    generate(tmp_path / "whole", "train", 7)
    monkeypatch.setattr(layouts, "_BATCH", 2)
    with pytest.raises(KeyboardInterrupt):
        generate(tmp_path / "killed", "train", 5, Counting(2))
    generate(tmp_path / "killed", "train", 5, rest := Counting(None))
    assert rest.done == 1
    whole, resumed = (read_layouts(tmp_path / name, "train")[:5] for name in ("whole", "killed"))
    assert list(map(described, whole)) == list(map(described, resumed))
