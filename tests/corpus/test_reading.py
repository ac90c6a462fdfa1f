import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab import read_reviews
from opinionlab.corpus.reading import read_file
from opinionlab.corpus.scale import score_scale

CLEAN = pd.DataFrame(
    {
        "text": [
            'Très bon café, "vraiment" délicieux',
            "NA",
            "null",
            "two\nlines; and more",
            "=1+1",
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
    expected = CLEAN.assign(text=CLEAN["text"].replace("=1+1", "")) if "xlsx" in name else CLEAN
    pd.testing.assert_frame_equal(read_reviews(path)[list(CLEAN)], expected, check_dtype=False)


@given(
    texts=st.lists(
        st.text('ab ,;"\t\n\\é', min_size=1).map("w {} w".format), min_size=1, max_size=6
    )
)
def test_any_text_survives_a_csv(tmp_path_factory, texts):
    content = csv(pd.DataFrame({"text": texts, "score": 1}))
    assert read(tmp_path_factory.mktemp("csv"), content, encoding="utf-8")["text"].tolist() == texts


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


def test_undecodable_bytes_are_counted(tmp_path):
    table = read(tmp_path, b"text,score\ngood \xff\xfe day,1\n", encoding="utf-8")
    assert table.attrs["reading"]["undecodable_bytes"] == 2


def test_a_number_and_its_digits_are_one_user():
    assert (
        read_reviews(pd.DataFrame({"user": [7, "7", 7.0], "item": 1}))["user"].tolist() == ["7"] * 3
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
    table, reading = read_file(tmp_path / "a.csv")
    np.testing.assert_array_equal(table["score"], [2, np.nan, 4])
    assert "Labels: 2, from 2 to 4." in reading.describe()


@pytest.mark.parametrize(
    ("name", "n_rows"),
    [
        *[("stf_50k.csv", 17227), ("yelp50.csv", 4633), ("tweets_GroundTruth.txt", 4200)],
        *[("Restaurants_Train.xml", 3044), ("Restaurants_Test_Gold.xml", 800)],
        *[("reviews_Musical_Instruments_5.json.gz", 10261), ("All_Beauty_5.json.gz", 5269)],
        ("yelp.csv.zip", 10000),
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
