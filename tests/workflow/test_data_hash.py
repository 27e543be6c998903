import os

from lieflow.workflow import data_hash
from lieflow.workflow.data_hash import DataHasher


def test_directory_hash_follows_names_and_contents(tmp_path):
    (path := tmp_path / "a" / "b.off").parent.mkdir()
    path.write_text("1")
    original = DataHasher().hash_path(tmp_path)
    path.touch()
    (tmp_path / ".DS_Store").touch()
    assert DataHasher().hash_path(tmp_path) == original
    path.write_text("2")
    edited = DataHasher().hash_path(tmp_path)
    path.rename(path.with_name("c.off"))
    assert len({original, edited, DataHasher().hash_path(tmp_path)}) == 3


def test_cache_is_used_until_file_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(data_hash, "MIN_BYTES_TO_CACHE", 1)
    (path := tmp_path / "a.npy").write_text("1")
    os.utime(path, ns=(0, 0))
    hasher = DataHasher(cache_file := tmp_path / "cache.json")
    original = hasher.hash_path(path)
    hasher.save_cache()
    hasher = DataHasher(cache_file)
    assert (hasher.hash_path(path), hasher.hashed_byte_count) == (original, 0)
    (replacement := tmp_path / "b.npy").write_text("2")  # of the same size and modification time
    os.utime(replacement, ns=(0, 0))
    assert hasher.hash_path(replacement.replace(path)) != original
