import re
import shlex

from typer.testing import CliRunner

from wonted.cli import app
from wonted.demo.machines import machines


def test_the_demo_finds_every_fault_and_its_advice_works(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "wonted.db").write_text("mine")
    run = CliRunner().invoke(app, ["demo", "a folder"], catch_exceptions=False)

    assert run.stdout.count(": found") == sum(len(machine.faults) for machine in machines())
    assert "false alarms" not in run.stdout
    assert "are the same, bit for bit" in run.stdout
    assert "Nearest normal stretch" in (tmp_path / "a folder/pump.html").read_text("utf-8")
    assert (tmp_path / "wonted.db").read_text() == "mine"

    advice = shlex.split(re.search("Then try: wonted (.*)", run.stdout)[1])
    assert "Vibration" in CliRunner().invoke(app, advice, catch_exceptions=False).stdout
