import pandas as pd
import pytest

from wonted.errors import WontedError
from wonted.report.table_files import write_table


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_no_text_in_a_csv_can_run_as_a_formula(dtype, tmp_path):
    frame = pd.DataFrame({"=task": ["=1+1", "\t@x", "pump"], "score": -1.5}, index=["-a", "b", "c"])
    frame = frame.astype({"=task": dtype})
    write_table(frame, tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines == ["row,'=task,score", "'-a,'=1+1,-1.5", "b,'\t@x,-1.5", "c,pump,-1.5"]
    assert frame.iloc[0, 0] == "=1+1"


def test_parquet_keeps_text_as_it_is(tmp_path):
    frame = pd.DataFrame({"task": ["=1+1"], "score": [0.5]})
    write_table(frame, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


@pytest.mark.parametrize("name", ["out.doc", "absent/out.csv", "folder.csv"])
def test_a_failed_write_is_named_and_leaves_nothing(name, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(WontedError, match=name):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]
