import pytest

from toolkeep.errors import InputError, ToolkeepError
from toolkeep.export.destination import MANIFEST, staged, write_manifest


def write(out, name, then=lambda: None):
    with staged(out) as folder:
        (folder / name).write_text(name)
        write_manifest(folder, {})
        then()


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_an_earlier_export_is_replaced_whole(tmp_path):
    write(tmp_path / "out", "first")
    write(tmp_path / "out", "second")
    assert names(tmp_path / "out") == {"second", MANIFEST}
    assert names(tmp_path) == {"out"}


@pytest.mark.parametrize(("fault", "raised"), [(OSError, ToolkeepError), (KeyboardInterrupt,) * 2])
def test_a_failure_leaves_the_earlier_export_and_no_litter(tmp_path, fault, raised):
    def fail():
        raise fault

    write(tmp_path / "out", "first")
    with pytest.raises(raised):
        write(tmp_path / "out", "second", then=fail)
    assert names(tmp_path / "out") == {"first", MANIFEST}
    assert names(tmp_path) == {"out"}


def test_other_peoples_files_are_never_overwritten(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    for out in (tmp_path, tmp_path / "README.md", tmp_path / "README.md" / "below"):
        with pytest.raises(InputError, match="choose"):
            write(out, "README.md")
    assert (tmp_path / "README.md").read_text() == "mine"


def test_nor_is_a_file_that_was_added_to_an_export_even_meanwhile(tmp_path):
    out = tmp_path / "out"
    write(out, "first")
    with pytest.raises(InputError, match="notes"):
        write(out, "second", then=(out / "notes").touch)
    assert names(out) == {"first", "notes", MANIFEST}
