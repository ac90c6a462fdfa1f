"""The public data sets of the two papers, downloaded once and kept in a cache."""

import os
import tarfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

lazy import pooch

_GITHUB = "https://raw.githubusercontent.com"
_LJST = f"{_GITHUB}/DSRnD/LJST/6f3b144f8cb23d480124307f6bc9b1139a3dffe0/data"
_VADER = f"{_GITHUB}/cjhutto/vaderSentiment/44fc044cd877310ee8278a0eadf34bcd50d41d06"
_SEMEVAL = (
    f"{_GITHUB}/HSLCY/ABSA-BERT-pair/7d238eb8c772946b9e572373c144b11151e4187f/data/semeval2014"
)
_AMAZON = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles"

CATEGORIES = (
    *("Amazon_Instant_Video", "Automotive", "Baby", "Beauty", "Cell_Phones_and_Accessories"),
    *("Digital_Music", "Grocery_and_Gourmet_Food", "Health_and_Personal_Care"),
    *("Musical_Instruments", "Office_Products", "Patio_Lawn_and_Garden", "Pet_Supplies"),
    *("Sports_and_Outdoors", "Tools_and_Home_Improvement", "Toys_and_Games", "Video_Games"),
)


class Dataset(NamedTuple):
    """Where a file lies, whom to credit, its SHA-256 if known, and its name inside an archive."""

    url: str
    credit: str
    sha256: str | None = None
    member: str | None = None


DATASETS = {
    "stf_50k": Dataset(
        f"{_LJST}/stf_50k.csv",
        "Socher et al. 2013, as prepared by the LJST authors",
        "4a83a9197e175b5e173a34570c2ad68f96c8b443518e08af6627fdb4dcf24312",
    ),
    "yelp50": Dataset(
        f"{_LJST}/yelp50.csv",
        "Yelp, as prepared by the LJST authors",
        "a2960329fc6d1a693cfd16eb05199f6c4bc6f6df284e5dab616aed483bf2d877",
    ),
    "tweets": Dataset(
        f"{_VADER}/additional_resources/hutto_ICWSM_2014.tar.gz",
        "Hutto and Gilbert 2014",
        "dfbe7102e2f92579ed8b19df9a3822491880697c67adf712fb66e520cc05102f",
        "tweets_GroundTruth.txt",
    ),
    "restaurants_train": Dataset(
        f"{_SEMEVAL}/Restaurants_Train.xml",
        "SemEval-2014 task 4, Pontiki et al.",
        "5195b73af689345b47dee950bada32f5c5268ba8a61b96e1ab2301040b4207e2",
    ),
    "restaurants_test": Dataset(
        f"{_SEMEVAL}/Restaurants_Test_Gold.xml",
        "SemEval-2014 task 4, Pontiki et al.",
        "f21509cfa37e16534cd5b2da043be487355b64ef48fe8d6aaacaeca6b49cc0fb",
    ),
    **{
        name: Dataset(f"{_AMAZON}/reviews_{name}_5.json.gz", "He and McAuley 2016")
        for name in CATEGORIES
    },
}
DATASETS["Musical_Instruments"] = DATASETS["Musical_Instruments"]._replace(
    sha256="03f9cc27ae13a454cb4ea6cb620fb10546cc1194ef921441d1c5f34addff2748"
)


def cached_path(name: str, folder: str | os.PathLike | None = None) -> Path:
    """Where `fetch` keeps a data set, whether or not it is there yet."""
    folder = folder or os.environ.get("OPINIONLAB_DATA") or pooch.os_cache("opinionlab")
    return Path(folder).expanduser() / (
        DATASETS[name].member or PurePosixPath(DATASETS[name].url).name
    )


def fetch(name: str, folder: str | os.PathLike | None = None, *, mirror: str | None = None) -> Path:
    """The path of a data set, downloaded unless it is there already.

    Args:
        name: a key of `DATASETS`.
        folder: where to keep it; by default OPINIONLAB_DATA, or else the user's cache.
        mirror: the address of a folder that holds the same files.
    """
    if name not in DATASETS:
        raise ValueError(f"There is no data set {name!r}; there are {', '.join(DATASETS)}.")
    url, _, sha256, member = DATASETS[name]
    path, remote = cached_path(name, folder), PurePosixPath(url).name
    if not path.exists():
        url = f"{mirror.rstrip('/')}/{remote}" if mirror else url
        download = pooch.retrieve(url, None if member else sha256, remote, path.parent)
        if member:
            _extract(Path(download), path)
    if sha256 and pooch.file_hash(str(path)) != sha256:
        raise ValueError(f"{path} differs from the published file; move it away to fetch it again.")
    return path


def _extract(archive: Path, path: Path) -> None:
    with tarfile.open(archive) as opened:
        found = (opened.extractfile(m) for m in opened if PurePosixPath(m.name).name == path.name)
        if (file := next(found, None)) is None:
            raise ValueError(f"{archive.name} does not hold {path.name}.")
        path.write_bytes(file.read())
