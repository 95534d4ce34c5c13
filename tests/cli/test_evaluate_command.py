import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

from wonted import WontedError
from wonted.cli import app
from wonted.demo.machines import pump

OWN_METHOD = """
from dataclasses import dataclass
from wonted.methods.nearest.series import Nearest

@dataclass(frozen=True)
class Mine(Nearest):
    sizes: tuple = ()

    def learn(self, lessons):
        assert self.sizes == (3, 5)
        return super().learn(lessons)
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    machine = pump()
    (tmp_path / "plant").mkdir()
    machine.later.assign(Broken=machine.labels).to_csv("plant/pump.csv", index=False)
    machine.healthy.to_csv("normal.csv", index=False)


def evaluate(arguments):
    command = f"evaluate plant --normal normal.csv --labels broken {arguments}"
    return CliRunner().invoke(app, command)


def test_a_table_is_printed_and_a_row_per_file_is_written():
    run = evaluate("--output figures.csv")
    assert run.exit_code == 0
    figures = pd.read_csv("figures.csv", index_col="method")
    assert list(figures.index) == ["nearest", "random", "always alarm"]
    [line] = [line for line in run.stdout.splitlines() if line.startswith("nearest")]
    assert f"{figures.loc['nearest', 'vus_pr']:.3f}" in line
    assert "2 of 2" in line


def test_a_bad_file_is_named_after_the_rest_are_saved(tmp_path):
    (tmp_path / "plant/empty.csv").touch()
    run = evaluate("--output figures.parquet")
    assert isinstance(run.exception, WontedError)
    assert "empty.csv, nearest: " in run.stderr
    assert pd.read_parquet("figures.parquet")["error"].isna().tolist() == [False, True, True, True]


def test_a_method_in_the_current_folder_gets_its_options(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_lab.py").write_text(OWN_METHOD)
    run = evaluate("--method my_lab:Mine --option sizes=[3,5]")
    assert run.exit_code == 0
    assert "my_lab:Mine" in run.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--output normal.csv", "is an input"),
        ("--output plant/pump.csv", "is an input"),
        ("--output absent/figures.csv", "no folder absent"),
        ("--output figures.doc", "Cannot tell a format"),
        ("--option window", "has no value"),
        ("--option windw=3", "windw"),
    ],
)
def test_a_mistake_is_refused_before_any_result(arguments, message):
    run = evaluate(arguments)
    assert isinstance(run.exception, WontedError)
    assert message in str(run.exception)
    assert not run.stdout
