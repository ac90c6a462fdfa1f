import pytest
from hypothesis import given
from hypothesis import strategies as st

from opinionlab.corpus.language import language_of
from opinionlab.corpus.pipeline import reader_for
from opinionlab.corpus.seed_files import read_seeds
from opinionlab.corpus.splitting import sentences

# A text, words that its topics must have, and words that they must not.
SAMPLES = {
    "en": (
        "I really think the bed isn't very clean, but we like it!",
        "bed not_clean",
        "really isn't !",
    ),
    "de": (
        "Ich finde das nicht gut, und der Akku funktioniert nicht. Aber die Farbe ist toll.",
        "not_gut not_funktioniert akku toll",
        "ich das nicht aber not_akku not_farbe",
    ),
    "fr": (
        "Je trouve que l'appareil n'est pas solide, mais la couleur est très jolie. Ça marche pas.",
        "appareil not_solide jolie not_marche",
        "l'appareil pas que not_jolie",
    ),
    "es": (
        "La batería no es buena, pero el color de la funda es bonito y me gusta mucho.",
        "batería not_buena bonito",
        "la no pero not_color",
    ),
    "pt": (
        "Eu não gostei do tamanho, mas ele cabe no bolso e é muito leve.",
        "not_gostei bolso",
        "não",
    ),
    "zh": (
        "这个手机的屏幕没有问题，但是我不喜欢它的颜色。",
        "手机 屏幕 not_问题 not_喜欢",
        "的 但是 机的",
    ),
    "ja": (
        "このスマホケースはデザインが良いですが、充電できません。不良品でした。",
        "スマホケース デザイン not_充電 不良品",
        "この は ザイ not_デザイン",
    ),
}


@pytest.mark.parametrize("language", SAMPLES)
def test_a_language_is_detected_and_read_by_its_own_rules(language):
    text, wanted, unwanted = SAMPLES[language]
    reader = reader_for([text], None, "auto", "auto", True)
    words = set(reader([text]).lists()[0])
    assert reader.language == language
    assert words >= set(wanted.split())
    assert not words & set(unwanted.split())


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("de", "Akku funktioniert leider nicht und Lieferung schnell", "not_funktioniert"),
        ("fr", "Rien à dire très bon produit", ""),
        ("es", "Sin duda excelente, no pesa y luce", "not_pesa"),
        ("ja", "品質が良くありません", "not_良く"),
        ("zh", "這個沒有問題", "not_問題"),
    ],
)
def test_a_negation_takes_only_its_own_words(language, text, expected):
    words = reader_for([text], None, language, "auto", True)([text]).lists()[0]
    assert [word for word in words if word.startswith("not_")] == expected.split()


@given(st.sampled_from(list(SAMPLES)), st.data())
def test_a_text_is_read_alike_beside_any_others(language, data):
    pieces = st.sampled_from([*SAMPLES[language][0].split(), SAMPLES[language][0], "", "\n"])
    texts = data.draw(st.lists(st.lists(pieces, max_size=5).map(" ".join), min_size=1, max_size=4))
    reader = reader_for(texts, None, language, "auto", True)
    assert reader.prose(texts).tokens.lists() == [
        reader.prose([t]).tokens.lists()[0] for t in texts
    ]


def test_texts_without_stop_words_are_english_and_none_is_no_language():
    assert language_of("auto", ["film plot bore", "la la land di caprio"]) == "en"
    assert reader_for([""], None, None, "auto", True)(["not the end"]).lists() == [
        ["not", "the", "end"]
    ]
    with pytest.raises(ValueError, match="a code such as"):
        language_of("german", [""])


def test_a_stop_list_spares_the_users_own_words():
    reader = reader_for([""], None, "en", "auto", True, ["Like"])
    assert reader(["I really like it"]).lists() == [["like"]]


def test_markup_is_no_word_and_ends_a_sentence():
    text = '<style>p {color: red}</style><!-- x --><p class="a b" hidden>'
    text += "Not <b>warm</b><br />tea -lrb- hot -rrb- &amp; 1 < 2<ssssss>fine</p>"
    reader = reader_for([text], None, "en", "auto", True)
    assert reader([text]).lists() == [["not_warm", "tea", "hot", "fine"]]
    assert sentences([text]) == [["Not warm", "tea ( hot ) & 1 < 2", "fine"]]


@pytest.mark.parametrize(
    "content",
    [
        "# mine\nservice: waiter, room service\n\nprice: cheap\n",
        "\ufeffTopic;Word\r\nservice;waiter\r\nservice;room service\r\nprice;cheap\r\n",
        'topic,seeds\nservice,"waiter, room service"\nprice,cheap',
        "word,topic,weight\nwaiter,service,1\nroom service,service,1\ncheap,price,2",
        "service\twaiter\nservice\troom service\nprice\tcheap",
        '{"service": ["waiter", "room service"], "price": ["cheap"]}',
    ],
)
def test_seeds_as_people_write_them(content, tmp_path):
    (tmp_path / "seeds").write_bytes(content.encode())
    assert read_seeds(tmp_path / "seeds") == {
        "service": ["waiter", "room service"],
        "price": ["cheap"],
    }


@pytest.mark.parametrize("content", ["service,price\nwaiter,cheap", "service:", "", "waiter"])
def test_seeds_whose_layout_is_unclear_are_refused(content, tmp_path):
    (tmp_path / "seeds").write_text(content)
    with pytest.raises(ValueError, match="each topic on a line"):
        read_seeds(tmp_path / "seeds")
