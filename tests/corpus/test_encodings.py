import pytest

from opinionlab import read_reviews

REVIEWS = {
    "cp1252": "The café wasn’t open, and the “fresh” crème cost €9",
    "mac-roman": "Le thé était tiède et le gâteau très sec, à éviter",
    "cp1250": "Zboží přišlo poškozené, už si tady nic neobjednám",
    "iso8859-2": "Paczka przyszła późno, a głośnik jest bardzo słaby, szkoda pieniędzy",
    "cp1251": "Чайник сломался через неделю, очень жаль потраченных денег",
    "koi8-r": "Чайник сломался через неделю, очень жаль потраченных денег",
    "cp866": "Чайник сломался через неделю, очень жаль потраченных денег",
    "cp1253": "Το δωμάτιο ήταν καθαρό και το προσωπικό πολύ ευγενικό",
    "cp1254": "Oda çok temizdi ama kahvaltı soğuktu, çalışanlar ilgiliydi",
    "cp1255": "החדר היה נקי והצוות היה אדיב מאוד",
    "cp1256": "كانت الغرفة نظيفة والموظفون لطفاء جدا",
    "cp932": "部屋はとてもきれいで、朝ごはんもおいしかったです。",
    "euc-jp": "部屋はとてもきれいで、朝ごはんもおいしかったです。",
    "gb18030": "房间很干净，早餐也很好吃，下次还会再来。",
    "cp949": "방이 아주 깨끗하고 직원들도 친절했습니다.",
}


def saved(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content)
    return tmp_path / "a.csv"


@pytest.mark.parametrize("encoding", REVIEWS)
def test_the_usual_code_pages_are_told_apart(tmp_path, encoding):
    content = "text,score\n" + f'"{REVIEWS[encoding]}",4\n' * 10
    assert set(read_reviews(saved(tmp_path, content.encode(encoding)))["text"]) == {
        REVIEWS[encoding]
    }


@pytest.mark.parametrize("text", ["It isn’t loud", "A fine purée", "Очень тихий вентилятор"])
def test_a_broken_byte_in_a_text_is_named_by_its_line(tmp_path, text):
    path = saved(tmp_path, f"text,score\n{text},4\n".encode() + b"cut off \xe2\x80,2\n")
    with pytest.raises(ValueError, match=r"Line 3 .* --encoding utf-8"):
        read_reviews(path)
    table = read_reviews(path, encoding="utf-8")
    assert table["text"].tolist() == [text, "cut off \ufffd"]
    assert table.attrs["reading"]["undecodable_bytes"] == 1


def test_a_broken_byte_in_another_column_spoils_no_text(tmp_path):
    path = saved(tmp_path, "text,score,stem\nA fine purée,4,".encode() + b"pur\xe3\xa9\n")
    assert read_reviews(path)["text"].tolist() == ["A fine purée"]


def test_the_damaged_public_file_gives_its_words(data_dir):
    texts = " ".join(read_reviews(data_dir / "yelp50.csv")["text"])
    assert "jalapeño" in texts
    assert not {"Ã", "\ufffd"} & set(texts)


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("text", ["Love it 😀", "★★★★★ wow", "“Fine” at £5"])
def test_a_cut_character_among_few_others_gives_no_mojibake(tmp_path, start, text):
    content = f"{start}text,score\n{text},5\n".encode() + "cut 😀".encode()[:-1] + b",1\n"
    with pytest.raises(ValueError, match=r"Line 3 .* --encoding utf-8"):
        read_reviews(saved(tmp_path, content))
