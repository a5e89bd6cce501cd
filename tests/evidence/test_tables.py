import gzip
import hashlib
import json

import pytest

from microcosm_core.evidence.errors import InputError
from microcosm_core.evidence.io.files import InputManifest
from microcosm_core.evidence.io.tables import read_table

CLEAN = 'text,score,is_done\n"café, then\n""tea""",0.5,true\nplain,,false\n'
RECORDS = [{"text": 'café, then\n"tea"', "score": 0.5, "is_done": True}, {"text": "plain", "is_done": False}]
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "semicolons": 'text;score;is_done\n"café, then\n""tea""";0,5;TRUE\nplain;;FALSE',
    "tabs": 'text\tscore\tis_done\n"café, then\n""tea"""\t0.5\t1\nplain\tNA\t0\n',
    "sep line": 'sep=:\ntext:score:is_done\n"café, then\n""tea""":50%:yes\nplain::No\n',
    "title and gaps": 'My "run", 3\n,,\n\n' + CLEAN.replace("plain", ",,\n\nplain") + " , ,\n",
    "headers": CLEAN.replace("text,score,is_done", " Text , SCORE,Is Done,,"),
    "joined": CLEAN.replace("plain", "\ufefftext,score,is_done\nplain"),
    "other columns": 'n,is_done,score,text\n1,true,.5,"café, then\n""tea"""\n2,false,,plain\n',
    "jsonl": "\n\n".join(map(json.dumps, RECORDS)),
    "jsonl keys": "\n".join(map(json.dumps, RECORDS)).replace("is_done", "Is Done").replace("0.5", '"0.5"'),
    "json list": json.dumps(RECORDS, indent=1),
}


@pytest.fixture
def read(tmp_path):
    def rows(content, required=("text",), optional=("score", "is_done"), ledger=None):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_table((ledger or InputManifest()).open(path, tmp_path), required, optional))

    return rows


def typed(rows):
    return [(row.text("text"), row.number("score"), row.boolean("is_done")) for row in rows]


@pytest.mark.parametrize("form", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(read, form):
    assert typed(read(SAVED[form])) == [('café, then\n"tea"', 0.5, True), ("plain", None, False)]


def test_a_row_lies_at_its_first_line_and_the_file_is_hashed(read):
    ledger, content = InputManifest(), "Title\n\n" + CLEAN
    assert [row.place.line for row in read(content, ledger=ledger)] == [4, 6]
    assert ledger.digests[0].sha256 == hashlib.sha256(content.encode()).hexdigest()


def test_one_column_keeps_its_commas_and_its_quoted_empty_cells(read):
    rows = read('text\nno, thanks; bye\n""\n\ntext\n')
    assert [row.text("text") for row in rows] == ["no, thanks; bye", "", "text"]


def test_a_very_long_cell_is_read(read):
    assert len(read('n,text\n1,"' + "word\n" * 60_000 + '"\n')[0].text("text")) == 300_000


@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234, 0.5]),
        (["1.234", "0,5"], [1234, 0.5]),
        (["1.234", "7"], [1.234, 7]),
        (["0,125", "1.234,5", "1 234,5", "\u22121,5E-2"], [0.125, 1234.5, 1234.5, -0.015]),
        (["1,234,567", "+3", "1e3"], [1234567, 3, 1000]),
    ],
)
def test_a_decimal_mark_is_told_from_its_column(read, written, numbers):
    rows = read("text;score\n" + "".join(f"x;{number}\n" for number in written))
    assert [row.number("score") for row in rows] == numbers


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", "is empty"),
        ("text,score\n", "has a header and no rows"),
        ("SECRET,score\nSECRET,1\n", "has no header with text"),
        (b"PK\x03\x04\0\0SECRET", "is not text"),
        ("text,Text\nSECRET,SECRET\n", "line 1, field text: is the name of two columns"),
        ("text,score\nSECRET,0,5\n", "line 2: has 3 cells where the header has 2"),
        ('text,score\nx,1\n"SECRET,1\nx,1\n', "line 3: opens a quote that is never closed"),
        ('text,score\n"SECRET" x,1\n', "line 2: has text after a closing quote"),
        ("text;score\nx;1,234\n", "line 2, field score: could have a decimal mark or a thousands separator"),
        ("text;score\nx;1.234\nx;0,5\nx;0.5\n", "line 2, field score: could have a decimal mark"),
        ("text,score\nx,SECRET\n", "line 2, field score: is not a finite number"),
        ("text,score\nx,NaN\n", "is not a finite number"),
        ("text,score\nx,1e999\n", "is not a finite number"),
        ("text,score\nx,1_0\n", "is not a finite number"),
        ("text,is_done\nx,SECRET\n", "line 2, field is_done: is neither true nor false"),
        ("score,text\n1\n", "line 2, field text: is missing"),
        ("text\né\n".encode() + b"SECRET\xe9\n", "line 3: mixes UTF-8 with another encoding"),
        (b"text\nSECRET\xe9\n" + "é\n".encode(), "line 3: mixes UTF-8 with another encoding"),
        ('{"text": "x", "score": true}', "line 1, field score: is true or false"),
        ('{"text": "x", "score": NaN}', "is not a finite number"),
        ('{"text": "x", "score": ["SECRET"]}', "is not a finite number"),
        ('{"text": ["SECRET"]}', "line 1, field text: is not text"),
        ('# SECRET\n{"text": "x"}', "line 1: has text before its JSON"),
        ('{"SECRET": 1}', "field text: is in no row"),
        ('{"text": "x"}\n"SECRET"', "line 2: has the wrong type"),
    ],
)
def test_a_fault_is_named_and_no_cell_is_quoted(read, content, said):
    with pytest.raises(InputError) as raised:
        typed(read(content))
    assert said in str(raised.value)
    assert "SECRET" not in str(raised.value)


@pytest.mark.parametrize("text", ["€5", "naïve", "ÄÖÜ", "Zoë™", "\N{NO-BREAK SPACE}°C", "“½”"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_short_cell_keeps_its_letters_in_either_encoding(text, encoding, tmp_path):
    (tmp_path / "table.csv").write_bytes(f"score,text\n1,x{text}\n".encode(encoding))
    (row,) = read_table(InputManifest().open_named(tmp_path / "table.csv"), ["text"])
    assert row.text("text") == f"x{text}"
