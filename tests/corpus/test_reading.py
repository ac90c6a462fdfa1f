import csv as csv_module
import gzip
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab import read_reviews
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.sources import Reading

CLEAN = pd.DataFrame(
    {
        "text": [
            'Très bon café, "vraiment" délicieux',
            "NA",
            "null",
            "two\nlines; and more",
            "-1 star",
        ],
        "score": [4.5, 1.0, np.nan, 3.0, 2.0],
        "user": ["0000013714", "7", "7", "a", "b"],
        "item": ["x", "y", "x", "y", "x"],
    }
)


def csv(table=CLEAN, **options):
    return table.to_csv(index=False, **options)


def zipped(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("folder/reviews.csv", csv())
        archive.writestr("__MACOSX/folder/._reviews.csv", b"\0")


def named(*names):
    return CLEAN.set_axis(names, axis=1)


SAVINGS = {
    "plain.csv": csv().encode(),
    "bom.csv": csv(lineterminator="\r\n").encode("utf-8-sig"),
    "european.csv": csv(sep=";", decimal=",").encode("cp1252"),
    "unicode.txt": csv(sep="\t").encode("utf-16"),
    "titled.csv": b"Reviews of May\n\n" + csv().encode() + b"\n,,,\n",
    "packed.csv.gz": gzip.compress(csv().encode()),
    "amazon14.csv": csv(named("reviewText", "overall", "reviewerID", "asin")).encode(),
    "amazon23.jsonl": named("text", "rating", "user_id", "parent_asin")
    .assign(asin="z")
    .to_json(orient="records", lines=True)
    .encode(),
    "yelp.json": named("TEXT", "Stars", "User_ID", "business_id")
    .to_json(orient="records")
    .encode(),
    "book.xlsx": lambda path: CLEAN.to_excel(path, index=False, startrow=2),
    "columns.parquet": CLEAN.to_parquet,
    "folder.zip": zipped,
}


def read(tmp_path, content, name="reviews.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_reviews(tmp_path / name, **options)


@pytest.mark.parametrize("name", SAVINGS)
def test_every_saving_gives_the_clean_table(tmp_path, name):
    saving, path = SAVINGS[name], tmp_path / name
    saving(path) if callable(saving) else path.write_bytes(saving)
    pd.testing.assert_frame_equal(read_reviews(path)[list(CLEAN)], CLEAN, check_dtype=False)


CELLS = st.lists(
    st.sampled_from([*"ab ,;|'\"\t\n\\é字=-", "NA", "text", "Total", "1", '\\"', "<b>"]), max_size=8
).map("".join)
IDS = st.sampled_from(["007", "7", "NA", "null", "-7mG3x", "a;=b", "1e5", "12345678901234567890"])
SCORES = st.one_of(st.just(np.nan), st.integers(-40, 100).map(lambda n: n / 8))
WRITERS = {
    "commas.csv": lambda table, path: table.to_csv(path, index=False),
    "semicolons.csv": lambda table, path: table.to_csv(path, sep=";", encoding="utf-8-sig"),
    "tabs.txt": lambda table, path: table.to_csv(path, sep="\t", index=False, encoding="utf-16"),
    "quoted.csv.xz": lambda table, path: table.to_csv(path, index=False, quoting=1),
    "lines.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "columns.json": lambda table, path: table.to_json(path),
    "split.json": lambda table, path: table.to_json(path, orient="split"),
    "book.xlsx": lambda table, path: table.to_excel(path, index=False),
    "table.parquet": lambda table, path: table.to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
@given(
    rows=st.lists(st.tuples(CELLS.map("w{}w".format), SCORES, IDS, IDS), min_size=1, max_size=6),
    order=st.permutations(list(CLEAN)),
)
def test_a_random_table_survives_each_format(tmp_path_factory, name, rows, order):
    table, path = pd.DataFrame(rows, columns=list(CLEAN)), tmp_path_factory.getbasetemp() / name
    WRITERS[name](table[order], path)
    pd.testing.assert_frame_equal(read_reviews(path)[list(CLEAN)], table, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("text,score\nfine,4\n\nit hums,\nit leaks,\n", ["fine", "it hums", "it leaks"]),
        ("text,score\nfine,4\n\nAverage,3\nMean,1\n", ["fine", "Average", "Mean"]),
        ("text,score\nfine,4\npoor,1\nTotal,5\n\nSource: our shop\n", ["fine", "poor"]),
        ("text,score\nfine,4,\npoor,1\n", ["fine", "poor"]),
        (
            "heading,remarks_de\nThe lid is loose,\nA good lid,\n",
            ["The lid is loose", "A good lid"],
        ),
        (
            "#user#\tit hums a lot\n#user#\tso so\n#user#\ta fine one\n",
            ["it hums a lot", "so so", "a fine one"],
        ),
        (
            'text,score\n"in D:\\tmp\\new",4\n"a \\"fine\\" one",1\n',
            ["in D:\\tmp\\new", 'a "fine" one'],
        ),
        ('text,score\n"ends in \\\\",4\n"a \\"fine\\" one",1\n', ["ends in \\", 'a "fine" one']),
    ],
)
def test_no_review_is_lost_or_changed(tmp_path, content, texts):
    assert read(tmp_path, content)["text"].tolist() == texts


def test_the_user_settles_whether_there_is_a_header(tmp_path):
    content = "Lovely thing,top\nIt leaked at once,low\nDoes the job,mid\n"
    assert len(read(tmp_path, content, header=False)) == 3
    assert len(read(tmp_path, content, header=True)) == 2
    assert len(read(tmp_path, content, text="Lovely thing")) == 2


def test_long_cells_are_read_on_threads_and_the_csv_module_is_left_alone(tmp_path, monkeypatch):
    text, limit = "long " * 100_000, csv_module.field_size_limit()
    monkeypatch.setattr(csv_module, "field_size_limit", None)
    (tmp_path / "a.csv").write_text(f"text,score\n{text},4\n")
    with ThreadPoolExecutor(4) as pool:
        tables = list(pool.map(read_reviews, [tmp_path / "a.csv"] * 8))
    monkeypatch.undo()
    assert [table["text"][0] for table in tables] == [text] * 8
    assert csv_module.field_size_limit() == limit


def test_a_headerless_file_with_bare_quotes(tmp_path):
    table = read(
        tmp_path, "".join(f'{n}\t-1.{n}\t"so good, he said\r\n' for n in range(1, 9)), "a.txt"
    )
    assert table["text"].tolist() == ['"so good, he said'] * 8
    assert table["score"][0] == -1.1


def test_a_document_a_line(tmp_path):
    assert read(tmp_path, "Nice, really\n\nAwful place\n", "a.txt")["text"].tolist() == [
        "Nice, really",
        "",
        "Awful place",
    ]


def test_a_number_and_its_digits_are_one_user():
    assert (
        read_reviews(pd.DataFrame({"user": [7, "7.0", 7.0], "item": 1}))["user"].tolist()
        == ["7"] * 3
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,score\ngood,4\nbad,four\n", "'four' in row 3"),
        ("text,score\ngood,inf\n", "row 2"),
        ("review,comment,stars\na b,c d,1\n", "'review', 'comment', 'stars'"),
        ("text,score\ngood, cheap,4\n", "Row 2 has 3 cells"),
        ('text,score\n"open,4\nfine,2\n', "quotation mark"),
        ("text,score\n", "no reviews"),
        ("score,text,answer\n4,Fine,\n2,Pretty, yet flimsy,\n", "Row 3 has 4 cells where 3"),
        ("text,score\nfine,4\n\nit fell apart\n", "Row 4 has 1 cell where"),
        (
            "Lovely,top\nIt leaked at once,low\nDoes the job,mid\n",
            "Row 1 may be a review.*--header",
        ),
        ("Loved it!,top\nIt leaked at once,1\nDoes the job,3\n", "Row 1 may be a review"),
        ("so good,5\nso bad,1\ntext,score\nfine,3\n", "Row 3 names the columns"),
        ("Loved it\nit leaked,1\nit works,4\nit hums,2\n", "Row 1 has 1 cell"),
        ("<table><tr><td>text<td>score</table>", "is a web page"),
    ],
)
def test_an_unclear_file_gets_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_trustpilots_stars_are_the_score_and_their_scale_is_told(tmp_path):
    rows = (
        "Review Title,Review Content,Review Stars\nLate,Came late,2\nHm,No idea,\nOk,Fine by me,4\n"
    )
    (tmp_path / "a.csv").write_text(rows)
    table = read_reviews(tmp_path / "a.csv")
    np.testing.assert_array_equal(table["score"], [2, np.nan, 4])
    assert "Labels: 2, from 2 to 4." in Reading(**table.attrs["reading"]).describe()


@pytest.mark.parametrize(
    ("name", "n_rows"),
    [
        *[("stf_50k.csv", 17227), ("yelp50.csv", 4633), ("tweets_GroundTruth.txt", 4200)],
        *[("Restaurants_Train.xml", 3044), ("Restaurants_Test_Gold.xml", 800)],
        *[("reviews_Musical_Instruments_5.json.gz", 10261), ("All_Beauty_5.json.gz", 5269)],
        *[("yelp.csv.zip", 10000), ("marc_de.csv", 5000), ("marc_ja.csv", 5000)],
    ],
)
def test_the_public_files_read_whole(data_dir, name, n_rows):
    table = read_reviews(data_dir / name)
    assert len(table) == table["score"].count() == n_rows
    assert (table["text"] == "").sum() < 10
    assert score_scale(table["score"]) == (table["score"].min(), table["score"].max())


def test_an_error_in_a_sheet_is_not_an_unlabelled_row(tmp_path):
    pd.DataFrame({"text": ["a b", "c d"], "score": [1, "#DIV/0!"]}).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="'#DIV/0!' in row 3"):
        read_reviews(tmp_path / "a.xlsx")
