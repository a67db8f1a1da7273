import numpy as np
from PIL import Image

from hypersim.render.sheet import contact_sheet, save_png


def test_a_saved_sheet_holds_every_image_whole_under_its_label(tmp_path):
    red, blue = np.full((10, 20, 3), (255, 0, 0), np.uint8), np.full((30, 5, 3), (0, 0, 255), np.uint8)
    save_png(tmp_path / "new" / "sheet.png", contact_sheet([[red, blue], [red]], ["a label wider than its row", ""]))
    sheet = np.array(Image.open(tmp_path / "new" / "sheet.png"))
    assert (sheet == (255, 0, 0)).all(axis=2).sum() == 400
    assert (sheet == (0, 0, 255)).all(axis=2).sum() == 150
    ink_rows, ink_columns = np.nonzero(sheet.max(axis=2) < 128)
    assert ink_rows.max() < np.nonzero((sheet == (255, 0, 0)).all(axis=2))[0].min()
    assert 100 < ink_columns.max() < sheet.shape[1] - 1
