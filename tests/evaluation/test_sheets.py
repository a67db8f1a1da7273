from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypersim.errors import InputError
from hypersim.evaluation import spreadsheets
from hypersim.evaluation.sheets import read_sheet, write_blank_sheet, write_sheet
from tests.evaluation.factories import AT_ONCE, DROPPED, MISSED, ON_A_RETRY, WEIGHTS, make_trials

W = WEIGHTS[:12]
HEADER = "weights,trial,condition,tar,sr1,sr3,failure"
CLEAN = f"{HEADER}\nw{W},1,static,yes,no,yes,\nw{W},2,static,no,no,no,approach\nw{W},1,perturbed,yes,yes,yes,\n"
EXPECTED = make_trials([ON_A_RETRY, MISSED], [AT_ONCE], weights=W)


def read(folder, text):
    (folder / "trials.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return [row.trial for row in read_sheet(folder / "trials.csv").rows]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        CLEAN.replace(",2,", ",2.00E+00,"),
        "Trials of Tuesday, lab 2\n,,,\n" + CLEAN.replace("\n", "\n,,,,,,\n\n") + "Total,,,2,1,2,\n",
        CLEAN.replace("yes", "TRUE").replace(",no", ",FALSE"),
        CLEAN.replace("yes", "1.0").replace(",no", ",0").replace(",2,", ",2.0,"),
        CLEAN.replace(HEADER, "Weights,Trial #,Condition,TAR (yes/no),SR₁,SR 3,Failure"),
        "\n".join(",".join(["who", *line.split(",")[::-1]]) for line in CLEAN.splitlines()),
        CLEAN + HEADER + f"\nw{W},3,static,,,,\n",
        CLEAN.replace("yes,yes,yes", "yes,yes,"),
        ("Essais de février\n" + CLEAN).encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("yes", "✓").replace(",no", ",✗"),
    ],
)
def test_a_sheet_as_people_save_it_gives_the_clean_result(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (",,,yes,no,yes", "weights is empty"),
        ("act/base_sim,3,static,yes,yes,yes", "weights is 'act/base_sim'"),
        ("1.23457E+11,3,static,yes,yes,yes", "weights is '1.23457E"),
        (f"w{W},0,static,yes,yes,yes", "trial is '0'"),
        (f"w{W},3.5,static,yes,yes,yes", "trial is '3.5'"),
        (f"w{W},3,,yes,yes,yes", "condition is empty"),
        (f"w{W},3,static,yes,maybe,yes", "sr1 is 'maybe'"),
        (f"w{W},3,static,yes,2,yes", "sr1 is '2'"),
        (f"w{W},3,static,yes,no", "sr3 is empty"),
        (f"w{W},3,static,yes,yes,no", "sr1 is yes and sr3 is no"),
        (f"w{W},3,static,no,yes,yes", "sr1 is yes and tar is no"),
        (f"w{W},3,static,yes,no,yes,safety stop", "a safety stop is a failure"),
        (f"w{W},3,static,yes,no,no,gra", "failure is 'gra'"),
        (f"w{W},3,static,yes,no,no,grasp,twice", "more cells than the header"),
        (f'w{W},3,static,yes,no,no,"grasp', "quotation mark"),
    ],
)
def test_a_row_in_doubt_is_refused_with_its_line_and_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=rf"trials\.csv, line 5: .*{cause}"):
        read(tmp_path, CLEAN + row)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",sr3", ",success"), "no column sr3"),
        (CLEAN.replace("failure", "SR1"), "two columns for sr1"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
    ],
)
def test_a_header_in_doubt_is_refused(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_note_keeps_its_letters_in_each_of_excels_encodings(tmp_path, encoding):
    note = "Größe – “déplacé” de 5 µm, 3 €"
    text = f'{HEADER},note\r\nw{W},1,static,yes,no,yes,,"{note}"\r\n'
    assert [trial.note for trial in read(tmp_path, text.encode(encoding))] == [note]


def write_workbook(path, **worksheets):
    workbook = openpyxl.Workbook()
    for title, rows in worksheets.items():
        worksheet = workbook.create_sheet(title)
        for row in rows:
            worksheet.append(row)
    workbook.save(path)
    return path


def test_every_worksheet_of_trials_is_read_with_its_typed_cells(tmp_path):
    header = HEADER.split(",")
    path = write_workbook(
        tmp_path / "trials.xlsx",
        Summary=[["weights", "sr3"], [f"w{W}", 0.5]],
        Monday=[
            ["Lab 2"],
            [],
            [None, *header],
            [None, f"w{W}", 1, "static", True, False, True, None, "a remark beside the table"],
            [None, f"w{W}", 2.0, "Static", 0, 0, 0, "approach"],
            [None, "Total", None, None, "=SUM(E4:E5)"],
        ],
        Tuesday=[header, [f"w{W}", "1", "perturbed", "yes", "yes", "yes"]],
        Wednesday=[header[1:], [2, "perturbed", "yes", "yes", "yes"]],
    )
    sheet = read_sheet(path, must_hold_trials=False)
    assert [row.trial for row in sheet.rows] == EXPECTED
    assert sheet.rows[1].place.endswith("trials.xlsx, sheet 'Monday', line 5")
    assert sheet.unread == [f"{path}, sheet 'Wednesday', line 1: the header has no column weights."]


def test_a_damaged_or_inflated_workbook_is_refused_by_name(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "trials.xlsx", Trials=[HEADER.split(",")])
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"trials\.xlsx cannot be read as an Excel workbook"):
        read_sheet(path)
    path.write_bytes(whole)
    monkeypatch.setattr(spreadsheets, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to more than"):
        read_sheet(path)


def test_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_BYTES", 50)
    with pytest.raises(InputError, match="larger than"):
        read(tmp_path, CLEAN)


def test_written_trials_read_back_and_a_note_is_no_formula(tmp_path):
    trial = replace(make_trials([DROPPED])[0], setup="s0123456789", frames=31, note='=1+1, "so"\nthere')
    write_sheet(tmp_path / "trials.csv", [trial])
    assert read_sheet(tmp_path / "trials.csv").rows[0].trial == replace(trial, weights=W, note="'" + trial.note)


def test_a_blank_sheet_holds_no_trial_and_never_replaces_a_filled_one(tmp_path):
    path = tmp_path / "trials.csv"
    write_blank_sheet(path, WEIGHTS, 20)
    assert read_sheet(path).rows == []
    path.write_text(path.read_text().replace(",1,static,,,", ",1,static,y,y,y"))
    write_blank_sheet(path, WEIGHTS, 20)
    assert [row.trial for row in read_sheet(path).rows] == make_trials([AT_ONCE], weights=W)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.integers(0, len(CLEAN)), st.text(',;"\n\r\0 1w²٣', max_size=6))
def test_any_damage_is_read_or_refused_but_never_crashes(tmp_path_factory, place, damage):
    try:
        trials = read(tmp_path_factory.getbasetemp(), CLEAN[:place] + damage + CLEAN[place:])
    except InputError as error:
        assert "trials.csv" in str(error)
    else:
        assert all(trial.number >= 1 for trial in trials)
