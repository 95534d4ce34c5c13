import pytest

from wonted.errors import WontedError, needs_extra


@pytest.mark.parametrize(
    ("extra", "python", "place"),
    [
        ("photos", (3, 14), "folder"),
        ("photos", (3, 15), "folder and under Python 3.14"),
        ("serve", (3, 15), "folder"),
    ],
)
def test_a_missing_extra_gives_a_command_that_can_work(monkeypatch, extra, python, place):
    with monkeypatch.context() as patch:
        patch.setattr("sys.version_info", python)
        with pytest.raises(WontedError) as raised, needs_extra(extra, "It"):
            raise ModuleNotFoundError(name="absent")
    assert str(raised.value).endswith(f"{place}, run: pip install '.[{extra}]'")
