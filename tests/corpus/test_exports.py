"""Files as survey tools, review sites, R and spreadsheets write them."""

import json
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from opinionlab import read_reviews

A, B = "The room was quiet", "Cold soup again"
QUALTRICS = [
    "StartDate,ResponseId,Q4,Q7",
    "Start Date,Response ID,How was your stay?,What should we know?",
    ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("startDate", "_id", "QID4", "QID7")),
    f"2025-03-01 09:00,R_a,4,{A}",
    f"2025-03-02 09:30,R_b,1,{B}",
]
RECORDS = [{"body": A, "rating": 4}, {"body": B, "rating": 1}]
EXPORTS = {
    "qualtrics.csv": ("\n".join(QUALTRICS), {"score": "Q4"}),
    "by_question.csv": (
        "\n".join(QUALTRICS),
        {"score": "How was your stay?", "text": "What should we know?"},
    ),
    "two_rows.csv": ("\n".join(QUALTRICS[:2] + QUALTRICS[3:]), {"score": "Q4", "text": "Q7"}),
    "monkey.csv": (
        "Respondent ID,How was it?,Tell us more,\n,Response,Open-Ended Response,Other\n"
        f"11,Satisfied,{A},\n12,Very dissatisfied,{B},x\n",
        {"score": "How was it?"},
    ),
    "r.csv": (f'"text","score"\n"3","{A}",4\n"8","{B}",1\n', {}),
    "r.txt": (f'"text" "score"\n"1" "{A}" 4\n"2" "{B}" 1\n', {}),
    "de.csv": (f"Titel;Bewertung;Sterne\nGut so;{A};4\nNa ja;{B};1\n", {}),
    "de_stars.csv": (f"Kommentar;Bewertung\n{A};4 von 5\n{B};1 von 5\n", {}),
    "fr.csv": (f"Avis;Note\n{A};4\n{B};1\n", {}),
    "ja.csv": (f"タイトル,本文,評価\n静か,{A},4\n冷たい,{B},1\n", {}),
    "wrapped.json": (json.dumps({"data": [{"id": 1, "attributes": r} for r in RECORDS]}), {}),
    "deep.json": (json.dumps({"ok": True, "result": {"page": {"items": RECORDS}}}), {}),
    "products.json": (json.dumps([{"sku": n, "reviews": [RECORDS[n]]} for n in (0, 1)]), {}),
    "pages.jsonl": ("".join(json.dumps({"reviews": [r]}) + "\n" for r in RECORDS), {}),
    "replies.json": (json.dumps([r | {"comments": [{"text": "Thanks"}]} for r in RECORDS]), {}),
    "named.json": (
        json.dumps([{"x": {"said": r["body"], "mark": r["rating"]}} for r in RECORDS]),
        {"text": "x.said", "score": "x.mark"},
    ),
}


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_text(content, encoding="utf-8")
    return read_reviews(tmp_path / name, **options)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_its_reviews_and_nothing_else(tmp_path, name):
    table = read(tmp_path, name, EXPORTS[name][0], **EXPORTS[name][1])
    assert table[["text", "score"]].to_numpy().tolist() == [[A, 4], [B, 1]]


def test_a_products_rating_and_an_english_note_are_not_the_score(tmp_path):
    records = [{"text": A, "note": "call back", "product": {"id": "p", "rating": 4.4}}] * 2
    table = read(tmp_path, "a.json", json.dumps(records))
    assert "score" not in table
    assert table["item"].tolist() == ["p", "p"]


def test_semevals_laptops_have_terms_for_aspects(tmp_path):
    terms = (
        '<aspectTerm term="fan" polarity="negative"/><aspectTerm term="lid" polarity="neutral"/>'
    )
    sentence = f'<sentence id="1"><text>{A}</text><aspectTerms>{terms}</aspectTerms></sentence>'
    row = read(tmp_path, "a.xml", f"<sentences>{sentence}</sentences>").iloc[0]
    assert (row["score"], row["aspects"]) == (-0.5, {"fan": "negative", "lid": "neutral"})


@pytest.mark.parametrize("by_sentence", [True, False])
def test_semeval_2016_by_sentence_and_by_review(tmp_path, by_sentence):
    said = [("FOOD#QUALITY", "positive"), ("FOOD#QUALITY", "negative"), ("ROOM", "positive")]
    opinions = "".join(f'<Opinion category="{c}" polarity="{p}"/>' for c, p in said)
    inner, outer = (f"<Opinions>{opinions}</Opinions>", "")[:: 1 if by_sentence else -1]
    sentences = f"<sentence><text>{A}</text>{inner}</sentence><sentence><text>{B}</text></sentence>"
    review = f'<Review rid="9"><sentences>{sentences}</sentences>{outer}</Review>'
    table = read(tmp_path, "a.xml", f"<Reviews>{review}</Reviews>")
    assert table["text"].tolist() == ([A, B] if by_sentence else [f"{A} {B}"])
    assert table["aspects"][0] == {"FOOD#QUALITY": "conflict", "ROOM": "positive"}
    np.testing.assert_allclose(table["score"], [1 / 3, np.nan][: len(table)])


def workbook(path, rows, merges=(), first_column=1):
    book = openpyxl.Workbook()
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, first_column):
            book.active.cell(number, column, value)
    for cells in merges:
        book.active.merge_cells(cells)
    book.save(path)
    return path


def test_a_merged_cell_counts_for_each_review_beside_it_and_makes_no_copy(tmp_path):
    rows = [[], ["item", "text", "score"], ["lamp", A, 4], [None, B, 1], ["mat", "So so", 3], []]
    merges = ["B3:B4", "B5:B6", "C5:C6", "D5:D6"]
    table = read_reviews(workbook(tmp_path / "a.xlsx", [*rows, ["rug", "Thin", 2]], merges, 2))
    assert table["item"].tolist() == ["lamp", "lamp", "mat", "rug"]
    assert table["text"].tolist() == [A, B, "So so", "Thin"]


@pytest.mark.parametrize(("stored", "score"), [("", None), ("0", None), ("4", 4)])
def test_a_formula_needs_its_stored_value(tmp_path, stored, score):
    rows = [["text", "score", "twice"], [A, "=2+2", None], [B, 1, "=B3*2"]]
    with (
        zipfile.ZipFile(workbook(tmp_path / "old.xlsx", rows)) as old,
        zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name).decode().replace("<v />", "<v></v>").replace("<v/>", "<v></v>")
            new.writestr(name, part.replace("2+2</f><v>", f"2+2</f><v>{stored}"))
    if score is None:
        with pytest.raises(ValueError, match="Row 2 has a formula with no stored value"):
            read_reviews(tmp_path / "a.xlsx")
    else:
        assert read_reviews(tmp_path / "a.xlsx")["score"].tolist() == [score, 1]


def test_parquets_binary_ids_stay_apart_and_its_structs_are_opened(tmp_path):
    table = pd.DataFrame({"user": [b"\xff\x01", b"\xfe\x01"], "item": b"p1", "review": RECORDS})
    table.to_parquet(tmp_path / "a.parquet")
    found = read_reviews(tmp_path / "a.parquet").to_numpy().tolist()
    assert found == [[A, 4, "ff01", "p1"], [B, 1, "fe01", "p1"]]


THANKS = {"text": "Thank you for writing"}
DESCRIBED = [{"description": A, "rating": 4}, {"description": B, "rating": 1}]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ([DESCRIBED[0] | {"replies": []}, DESCRIBED[1] | {"replies": [THANKS]}], "description"),
        ([DESCRIBED[0] | {"comments": []}, DESCRIBED[1] | {"comments": [THANKS]}], "description"),
        ([RECORDS[0] | {"response": ""}, RECORDS[1] | {"response": THANKS}], None),
        ([{"text": "A small inn", "rating": 2.5, "reviews": RECORDS}], None),
        ([{"hotel": {"stars": 3}, "attributes": record} for record in RECORDS], None),
        ({"feed": {"title": "Latest", "entry": RECORDS}}, None),
        ({"message": "success", "data": {"items": RECORDS}}, None),
        ({"body": [A, B], "rating": [4, 1], "author": [{"id": "u"}, {"id": "v"}]}, None),
        ({"columns": [{"name": "body"}, {"name": "rating"}], "data": [[A, 4], [B, 1]]}, None),
    ],
)
def test_a_reply_or_a_product_lends_the_reviews_nothing(tmp_path, value, text):
    (tmp_path / "a.json").write_text(json.dumps(value))
    table = read_reviews(tmp_path / "a.json", text=text)
    assert table[["text", "score"]].to_numpy().tolist() == [[A, 4], [B, 1]]


@pytest.mark.parametrize(
    "rows",
    [
        ["text,topic,kind", f"{A},price,bug", f"{B},product,feedback", "Nice enough,staff,bug"],
        ["Verbatim,Mark,Topic,Kind", f"{A},4,x,y", f"{B},1,product,comment", "Nice enough,3,x,y"],
        ["text,score", f"{A},4", f"{B},1", "Generated a lot of heat,"],
    ],
)
def test_no_review_passes_for_a_header_or_a_footer(tmp_path, rows):
    (tmp_path / "a.csv").write_text("\n".join(rows))
    texts = read_reviews(tmp_path / "a.csv")["text"]
    assert texts.tolist() == [row.split(",")[0] for row in rows[1:]]


@pytest.mark.parametrize("score", ["4-May", "6 - Not sure", "9 (out of ten)"])
def test_a_number_that_is_no_step_of_the_scale_is_refused(tmp_path, score):
    (tmp_path / "a.csv").write_text(f"text,score\n{A},4 - Good\n{B},{score}\n")
    with pytest.raises(ValueError, match="row 3"):
        read_reviews(tmp_path / "a.csv")


def test_a_list_of_another_name_is_read_once_it_is_chosen(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"sku": 1, "said": RECORDS}]))
    with pytest.raises(ValueError, match=r"holds objects.*'said\.body'"):
        read_reviews(tmp_path / "a.json")
    assert read_reviews(tmp_path / "a.json", text="said.body")["text"].tolist() == [A, B]
