import pytest

from wonted.demo.output_folder import empty_folder
from wonted.errors import WontedError


def run(wanted):
    with empty_folder(wanted) as folder:
        assert not any(folder.iterdir())
        (folder / "photos").mkdir()
        (folder / "photos" / "1.png").write_text("a photo")
        (folder / "demo.db").write_text("as the demo left it")
    return folder


def test_an_untouched_demo_is_replaced_in_place(tmp_path):
    wanted = tmp_path / "new" / "demo"
    assert run(wanted) == run(wanted) == wanted


@pytest.mark.parametrize("name", ["demo.db", "mine.csv", "photos/mine.png"])
def test_what_the_user_changed_or_added_is_kept(tmp_path, name):
    (run(tmp_path) / name).write_text("mine")
    assert run(tmp_path) == run(tmp_path) == tmp_path / "demo-1"
    assert (tmp_path / name).read_text() == "mine"


def test_a_folder_that_the_demo_did_not_make_is_kept(tmp_path):
    for name in ("demo.db", "demo-1"):
        (tmp_path / name).write_text("mine")
    assert run(tmp_path) == tmp_path / "demo-2"
    assert (tmp_path / "demo.db").read_text() == (tmp_path / "demo-1").read_text() == "mine"


def test_an_interrupted_demo_is_replaced(tmp_path):
    def interrupted():
        with empty_folder(tmp_path) as folder:
            (folder / "half.csv").write_text("1,")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert run(tmp_path) == tmp_path


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "demo").write_text("mine")
    with pytest.raises(WontedError, match="Name another folder"):
        run(tmp_path / "demo")
