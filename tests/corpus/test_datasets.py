import hashlib
import tarfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from opinionlab.corpus import CATEGORIES, DATASETS, fetch


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (served := tmp_path / "served").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield (
            served,
            partial(
                fetch, folder=tmp_path / "cache", mirror=f"http://127.0.0.1:{server.server_port}"
            ),
        )
        server.shutdown()


def test_a_category_is_downloaded_once(mirror):
    served, get = mirror
    assert len(CATEGORIES) == 16
    (served / "reviews_Baby_5.json.gz").write_bytes(b"first")
    path = get("Baby")
    (served / "reviews_Baby_5.json.gz").unlink()
    assert get("Baby") == path
    assert path.read_bytes() == b"first"


def test_a_file_is_taken_out_of_its_archive(mirror, monkeypatch):
    served, get = mirror
    (served / "inner").write_bytes(b"tweets")
    with tarfile.open(served / "hutto_ICWSM_2014.tar.gz", "w:gz") as archive:
        archive.add(served / "inner", "folder/tweets_GroundTruth.txt")
    digest = hashlib.sha256(b"tweets").hexdigest()
    monkeypatch.setitem(DATASETS, "tweets", DATASETS["tweets"]._replace(sha256=digest))
    assert get("tweets").read_bytes() == b"tweets"


def test_a_wrong_or_missing_file_is_refused_and_not_kept(mirror, tmp_path):
    served, get = mirror
    (served / "yelp50.csv").write_bytes(b"something else")
    with pytest.raises(ValueError, match="SHA256"):
        get("yelp50")
    with pytest.raises(OSError, match="404"):
        get("Beauty")
    assert not list((tmp_path / "cache").iterdir())
