import os

import pytest

from firl_core.io.files import atomic_write, read_yaml, require_file, require_version
from firl_geometry.errors import InputError


@pytest.fixture
def read(tmp_path):
    def write_and_read(content):
        path = tmp_path / "site.yaml"
        path.write_bytes(content)
        return read_yaml(path, "config")

    return write_and_read


@pytest.mark.parametrize(
    "content",
    [
        b"robot:\n  frame: Body\n",
        b"\xef\xbb\xbf# title\r\n\r\nRobot:\r\n  FRAME: Body\r\n",
        "robot: {frame: Body}".encode("utf-16"),
        b"---\nrobot: {<<: {frame: base}, frame: Body}",
    ],
)
def test_yaml_reads_the_same_however_it_was_saved(read, content):
    assert read(content) == {"robot": {"frame": "Body"}}


def test_numbers_mean_what_they_look_like(read):
    found = read(b"[010, 09, 1_000, 1e-3, -.5, 2E6, 1:30, 2024-13-45, '7']")
    assert found == [10, 9, 1000, 0.001, -0.5, 2e6, "1:30", "2024-13-45", "7"]


DOUBLING = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a: 1\nA: 2", "line 2: 'a' is given twice"),
        (b"a:\n\tb: 1", "line 2"),
        (b"a: 1\n---\nb: 2", "single document"),
        (b"a: \xb0", "UTF-8"),
        (b"a: !!bool 3", "does not fit its type"),
        (b"a: !!timestamp x", "does not fit its type"),
        (b"a: &a {b: *a}", "holds itself"),
        (DOUBLING.encode(), "limit of 500,000 values"),
    ],
)
def test_bad_yaml_gets_one_line(read, content, cause):
    with pytest.raises(InputError, match=rf"^config \S+site\.yaml.*{cause}.*$"):
        read(content)


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no such file"), (".", "is a folder"), ("big", "limit")]
)
def test_files_that_cannot_be_used(tmp_path, name, cause):
    (tmp_path / "big").write_bytes(bytes(11))
    with pytest.raises(InputError, match=cause):
        require_file(tmp_path / name, "map", 10)


@pytest.mark.parametrize("version", [0, 3, 1.5, "1", True, None, [1]])
def test_unknown_versions(version):
    require_version(2, 2, "map")
    with pytest.raises(InputError, match="format version"):
        require_version(version, 2, "map")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "new folder/map.npz"
    with atomic_write(path) as scratch:
        assert scratch.suffix == ".npz"
        scratch.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "latest").symlink_to("first")
    with atomic_write(tmp_path / "latest") as scratch:
        scratch.write_text("new")
    assert (tmp_path / "first").read_text() == "new"


@pytest.mark.parametrize("create", [os.mkdir, os.mkfifo])
def test_only_a_plain_file_is_replaced(tmp_path, create):
    create(tmp_path / "out")
    with pytest.raises(InputError, match="cannot write"), atomic_write(tmp_path / "out") as scratch:
        scratch.write_text("new")
