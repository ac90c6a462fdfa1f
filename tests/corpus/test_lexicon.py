import pytest

from opinionlab import read_reviews
from opinionlab.corpus.language import is_english, word_counts
from opinionlab.corpus.lexicon import polarities
from opinionlab.corpus.matching import Spelling, lexicon_report
from opinionlab.corpus.notices import OpinionlabWarning
from opinionlab.corpus.reading import read_lexicon
from opinionlab.corpus.stop_words import STOP_WORDS
from opinionlab.corpus.tokens import tokenize
from opinionlab.corpus.vocabulary import select_vocabulary

LAYOUTS = {
    "header": "word,polarity\nyum,1\nyuck,-1\n",
    "AFINN": "yum\t1\nyuck\t-1\n",
    "VADER": "yum\t1.0\t0.5\t[1, 2, 0]\nyuck\t-1.0\t0.5\t[-1, -2, 0]\n",
    "labels": "yum,positive\nyuck,negative\n",
    "spaces": "word polarity\nyum 1\nyuck -1\n",
    "NRC": "yum\tjoy\t1\nyum\tnegative\t0\nyum\tpositive\t1\nyuck\tnegative\t1\n"
    "yuck\tpositive\t0\nyard\tnegative\t0\nyard\tpositive\t0\n",
    "NRC, two columns": "word,sentiment\nyum,joy\nyum,positive\nyuck,negative\n",
    "NRC, wide": "English,Anger,Negative,Positive\nyum,0,0,1\nyuck,1,1,0\nyard,0,0,0\n",
    "numbered": ",word,tag,score\n1,yum,adj,1\n2,yuck,adj,-1\n",
    "NRC, scores": "word,emotion,score\nyum,negative,0.0\nyum,positive,1.0\nyuck,negative,1.0\n",
    "NRC, truths": "word,emotion,is\nyum,negative,False\nyum,positive,True\nyuck,negative,True\n",
    "label, strength": "yum,positive,1\nyuck,negative,1\n",
    "strength, label": "yum,1,positive\nyuck,1,negative\n",
    "label, code": "word,label,value\nyum,pos,1\nyuck,neg,0\n",
    "label, count": "word,count,label\nyum,70,positive\nyuck,12,negative\n",
    "repeated": "yum;1,5\nyuck;-1\nyum;0,5\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["words.txt", "words.csv"])
def test_every_layout_gives_the_same_lexicon(tmp_path, layout, name):
    (tmp_path / name).write_text(LAYOUTS[layout])
    assert read_lexicon(tmp_path / name) == {"yum": 1, "yuck": -1}


def test_a_label_gives_its_sign_to_a_strength(tmp_path):
    (tmp_path / "a.csv").write_text("word,weight,kind\nyum,2,positive\nyuck,3,negative\n")
    assert read_lexicon(tmp_path / "a.csv") == {"yum": 2, "yuck": -3}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("word,rank,mean\nyum,1,8\nyuck,2,2\n", "column 'rank' or 'mean'; name one"),
        ("yum,0.9,0.6\nyuck,0.1,0.6\n", "could be in column"),
        ("yum,0\nyuck,0\n", "No word has a polarity"),
        ("superb,8\nnice,7\nawful,2\nmeh,-1\n", "too few words .* negative, not even 'awful'"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, rows, message):
    (tmp_path / "a.csv").write_text(rows)
    with pytest.raises(ValueError, match=message):
        read_lexicon(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "entries",
    [
        {"superb": 1, "awful": 0.6},
        {"superb": 2, "awful": 1},
        {"superb": 5, "nice": 4, "poor": 2.5, "awful": 2.6},
        {"herrlich": 7, "mies": 3.6},
        {"superb": 8.5, "awful": 2},
        {"superb": 0.9, "awful": 0.1},
        {"superb": 1, "awful": 0},
        {"herrlich": 5, "mies": 1},
    ],
)
def test_a_one_sided_scale_is_refused(tmp_path, entries):
    (tmp_path / "a.csv").write_text("".join(f"{word},{n}\n" for word, n in entries.items()))
    for read, lexicon in ((polarities, entries), (read_lexicon, tmp_path / "a.csv")):
        with pytest.raises(ValueError, match="no word would count as negative"):
            read(lexicon)


@pytest.mark.parametrize(
    "entries",
    [{"superb": 1, "fine": 0.2}, {"awful": -1, "slow": -0.2}, {"superb": 1, "desk": 0}, {"gut": 1}],
)
def test_words_of_one_side_alone_are_a_lexicon(entries):
    assert polarities(entries) == entries


@pytest.mark.parametrize(
    "entries",
    [{"superb": 1, "sick": 1}, {"superb": -1, "awful": 1}, {"superb": 1, "sick": 0.8, "meh": -1}],
)
def test_a_lexicon_may_disagree_with_the_built_in_one(entries):
    assert polarities(entries) == entries


def report(lexicon, text):
    tokens = tokenize([text], stop_words=STOP_WORDS, negation=True, symbols=True)
    return lexicon_report(lexicon, select_vocabulary(tokens), tokens, Spelling(STOP_WORDS))


def test_the_report_says_which_words_were_found():
    found = report({"positive": ["Tasty", "absent"]}, "tasty, not tasty")
    assert found["found"].to_dict() == {"absent": False, "not_tasty": True, "tasty": True}
    assert found.loc["not_tasty", "polarity"] < 0 < polarities("english")["loved"]


def test_built_in_words_of_another_language_in_the_corpus_are_left_out():
    english = "great strings, fast delivery, the old ones die, a pain. " * 40
    assert report("english", english).loc["die", "found"]
    with pytest.warns(OpinionlabWarning, match="'die'.*some texts are in German"):
        found = report("english", english + "die Saite ist gut und nicht teuer. " * 4)["found"]
    assert found[["die", "great", "pain"]].tolist() == [False, True, True]


def test_entries_are_spelled_as_texts_are():
    entries = {"Won’t": -1, " ﬁne ": 1, ":-D": 1, "❤️": 1, "cafe\u0301": 1, "not_ok": -1}
    found = report(entries, "won't. fine :D ❤️ café, not ok")
    assert found["found"].tolist() == [True] * 6


def test_a_wildcard_yields_to_a_longer_entry():
    found = report(
        {"care*": 1, "careless*": -1, "career": 0}, "careful carelessly career, no cares"
    )
    assert found["polarity"][found["found"]].to_dict() == {
        "career": 0,
        "careful": 1,
        "carelessly": -1,
        "not_cares": -0.5,
    }


def test_entries_that_can_never_match_are_named():
    with pytest.warns(OpinionlabWarning, match="4 of .*'top notch', 'top-notch'"):
        found = report({"positive": ["top notch", "top-notch", "will", "10", "top"]}, "top notch")
    assert found["unusable"].to_dict() == {
        "10": "not a word",
        "top": "",
        "top notch": "several words",
        "top-notch": "several words",
        "will": "a stop word",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("omg luv this song lol :) gonna play it all nite", True),
        ("terribl servic, wait forev, noisi tabl, delici dessert, happi", True),
        ("die Gitarre war super, die Saiten sind fast neu", False),
        ("le pain est excellent et le service rapide", False),
        ("el hotel es horrible y la comida terrible", False),
        ("とても良い商品です good", False),
    ],
)
def test_english_is_told_from_other_languages(text, expected):
    assert is_english(word_counts(tokenize([text], stop_words=STOP_WORDS))) is expected


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        ("stf_50k.csv", "clean_sentence", True),
        ("tweets_GroundTruth.txt", 3, True),
        ("marc_de.csv", 2, False),
    ],
)
def test_the_language_of_the_public_files(data_dir, name, column, expected):
    texts = read_reviews(data_dir / name, text=column)["text"]
    assert is_english(word_counts(tokenize(texts, stop_words=STOP_WORDS))) is expected
