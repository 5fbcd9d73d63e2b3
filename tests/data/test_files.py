"""Files as people save them, and folders."""

import csv
import io
import json

import openpyxl
import pytest

from toolkeep.data.reading.inputs import read_inputs
from toolkeep.data.reading.readers.files import file_rows
from toolkeep.errors import InputError
from toolkeep.tools.call import Call

TABLE = [["request", "call"], ["Crème, 5 €", "set_timer(minutes=5, label='crème; €')"], ["Hello", ""]]
EXPECTED = [("Crème, 5 €", (Call("set_timer", {"minutes": 5, "label": "crème; €"}),)), ("Hello", ())]
ROWS = [{"request": request, "call": call} for request, call in TABLE[1:]]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


def table(rows=TABLE, **options):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **options).writerows(rows)
    return text.getvalue()


def read(path, catalog):
    return [(example.request, example.calls) for example in read_inputs([path], catalog).train]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\n\n"])
def test_encodings_and_line_ends(save, catalog, encoding, ending):
    for text in (table(), LINES, json.dumps(ROWS, indent=1, ensure_ascii=False)):
        assert read(save(text.replace("\n", ending).encode(encoding)), catalog) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        table(delimiter=";"),
        table(delimiter="\t"),
        table(quoting=csv.QUOTE_ALL),
        "sep=;\n" + table(delimiter=";"),
        'My "requests, May\n\n' + table([[" Request ", "CALL"], [], *TABLE[1:], ["", ""]]),
        table([["", call, request, "note"] for request, call in TABLE]),
        table([*TABLE[:2], TABLE[0], TABLE[2]]),
        json.dumps(ROWS),
        f"```csv\n{table()}```\n",
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
    ],
)
def test_layouts(save, catalog, text):
    assert read(save(text), catalog) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("request,call\nHi, there,\n", ":2: .*call"),
        ("request,call\nGo,set_timer(minutes=5, label='x')\n", ":2: .*more cells"),
        ("request,call\nGo;set_timer(minutes=5)\n", ":2: .*one cell"),
        ('request,call\n"Go,\nHi,\n', ":2: .*quotes"),
        ("request,call,call\nGo,,\n", ":1: .*two"),
        ("Go,set_timer(5)\n", "header"),
        ("Go,set_timer(minutes=5)\nrequest,call\n", ":1: .*above the header"),
        ("// rows\n" + json.dumps(ROWS, indent=1), ":1: not valid JSON"),
        (LINES.encode() + LINES.encode("cp1252"), ":3: .*UTF-8"),
        (LINES.encode("utf-16")[:-1], "cut off"),
        ('{"query": "cut\n' + LINES, ":1: .*cut off"),
        (json.dumps(ROWS, indent=1)[:-2], ":9: .*cut off"),
        ('{"query": "\\ud83d", "answers": []}', "surrogate"),
        ("[" * 100_000, "nested"),
        (LINES + "x" * 16_000_001, ":3: .*longer"),
        (b"PK\x03\x04 and nothing", "workbook"),
        (b"PAR1", "Parquet"),
        ("", "empty"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_what_is_ambiguous_or_broken_names_its_cause(save, catalog, content, cause):
    with pytest.raises(InputError, match=cause):
        read(save(content), catalog)


def test_a_guessed_code_page_is_said(save, catalog, caplog):
    read(save(table().encode("cp1252")), catalog)
    assert "Windows-1252" in caplog.text


@pytest.mark.parametrize(
    ("words", "encoding"),
    [("Да", "utf-8"), ("\x1b±§", "utf-8"), ("Поставь таймер на пять минут", "cp1251"), ("5 €", "cp1252")],
)
def test_short_text_in_any_script(save, catalog, words, encoding):
    assert read(save(f"request,call\n{words},\n".encode(encoding)), catalog) == [(words, ())]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        ("Włącz światło w kuchni", "cp1250"),
        ("Άναψε το φως της κουζίνας", "cp1253"),
        ("Işığı aç lütfen", "cp1254"),
    ],
)
def test_another_code_page_is_not_taken_for_the_western_one(save, catalog, words, encoding):
    with pytest.raises(InputError, match=r":2: .*code page.*UTF-8"):
        read(save(f"request,call\n{words},\n".encode(encoding)), catalog)


def test_a_few_western_letters_among_english_ones(save, catalog):
    text = "request,call\n" + "Please tell me a story about the sea,\n" * 50 + "Pay £20 to Zoë,\n"
    assert read(save(text.encode("cp1252")), catalog)[-1] == ("Pay £20 to Zoë", ())


def test_yaml_has_json_s_types(save):
    text = "a: &a {200: [no, on, 12:30, 2027-03-10, =, '007']}\nb: {<<: *a, c: [1e3, -2, true, ~]}\n"
    words = {"200": ["no", "on", "12:30", "2027-03-10", "=", "007"]}
    assert list(file_rows(save(text, "a.yaml"))) == [
        (1, {"a": words, "b": words | {"c": [1000, -2, True, None]}})
    ]


def test_a_file_that_cannot_be_read_to_its_end_is_never_skipped(save, catalog):
    with pytest.raises(InputError, match="cut off"):
        read_inputs([save(json.dumps(ROWS)[:-1])], catalog, skip_faulty=True)


def test_workbooks(tmp_path, catalog, caplog):
    book, path = openpyxl.Workbook(), tmp_path / "rows.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Rows")
    for row in (["A title"], [], TABLE[0], TABLE[1], ["Again"], TABLE[2]):
        sheet.append(row)
    sheet.merge_cells("B4:B5")
    book.save(path)
    assert read(path, catalog) == [EXPECTED[0], ("Again", EXPECTED[0][1]), EXPECTED[1]]
    assert '"Sheet" has no request and call columns' in caplog.text
    sheet.append(["Go", '=CONCAT("set_timer(", 5, ")")'])
    book.save(path)
    with pytest.raises(InputError, match=r"Rows:7: .*formula"):
        read(path, catalog)


def test_folders(save, tmp_path, catalog, caplog):
    save([tool.to_openai() for tool in catalog.values()], "a/tools.json")
    save(LINES, "a/train.jsonl")
    held_out = save(table(), "b/Test.csv")
    save("request,call\n", "README.md")
    save(b"PAR1", "b/more.parquet")
    save("raise SystemExit('imported')", "b/tools.py")
    inputs = read_inputs([tmp_path, held_out])
    assert (len(inputs.catalog), len(inputs.train), len(inputs.test)) == (3, 2, 2)
    assert "more.parquet was not read" in caplog.text and "tools.py: not imported" in caplog.text
    assert "README" not in caplog.text
    assert read_inputs([held_out], catalog).train == []
    with pytest.raises(InputError, match=r'did you mean "train\.jsonl"'):
        read_inputs([tmp_path / "a/trian.jsonl"])
