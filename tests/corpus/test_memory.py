import pytest

from opinionlab.corpus import memory


def test_memory_is_refused_with_advice_and_a_container_limit_counts(tmp_path, monkeypatch):
    memory.require_memory(1e6, "lower n_topics")
    (tmp_path / "limit").write_text("1000\n")
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / "limit"])
    with pytest.raises(ValueError, match=r"0\.1 GB of memory and 0\.0 GB is free; lower n_topics"):
        memory.require_memory(1e8, "lower n_topics")
