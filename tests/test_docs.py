"""The manual's examples run, in order and a page at a time, and its links lead somewhere."""

import re
import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import typer

from tests.signals import FAULT, faulty, machine
from wonted import Detector
from wonted.cli import app
from wonted.demo.parts import photographs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# These never end, need another machine, or take a minute. They are only parsed.
ONLY_PARSED = re.compile(r"wonted (watch|serve|demo --images)|--scheduler")
# Training is cut short.
SHORTER = {
    "wonted meta-train ": "wonted meta-train --steps 2 ",
    "steps=2000": "steps=2",
    "tasks=10": "tasks=10, sequences=2",
}

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


@pytest.fixture(scope="session")
def stock(tmp_path_factory):
    """A folder with every file that the examples name."""
    folder = tmp_path_factory.mktemp("stock")

    def new(name):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        return folder / name

    healthy = ["healthy", "pump-7", "pump-8", "pump-9", "healthy/pump-1", "healthy/pump-2"]
    for seed, name in enumerate([*healthy, *(f"machines/{number}" for number in range(4))], 2):
        machine(400, seed).to_csv(new(f"{name}.csv"))
    for name in ("today", "today/pump-1", "today/pump-2"):
        faulty().to_csv(new(f"{name}.csv"))
    faulty().assign(label=labels()).to_csv(new("plant/pump.csv"))
    assert run(["demo", str(folder / "demo")]) == 0

    # Each photo costs up to four passes of the backbone, so there are as few as will do.
    good, holed = photographs("washer", 5), photographs("washer", 1, 100, "hole")
    for name, photos in {
        "photos/good": good[:2],
        "photos/today": holed,
        "photos/unsorted": good + holed,
        "mvtec/washer/train/good": good[:4],
        "mvtec/washer/test/good": good[4:],
        "mvtec/washer/test/hole": holed,
    }.items():
        for number, photo in enumerate(photos):
            photo.save(new(f"{name}/{number}.jpg"))
    return folder


def labels():
    return np.isin(np.arange(len(faulty())), np.r_[FAULT]).astype(int)


def variables(code):
    """What the examples take to be at hand."""
    detector, today = Detector(), faulty()
    detector.learn("pump-7", machine())
    known = {"detector": detector, "healthy": machine(), "today": today, "labels": labels()}
    known |= {"values": today.to_numpy(), "scores": detector.check(today).scores}
    known["rows"] = today[:700].to_dict("records")
    if "WideLearner" in code:
        from torch import nn

        train, val, test = np.random.default_rng(0).random((3, 20, 20, 8), np.float32)
        known |= {"backbone": nn.Linear(8, 256), "train": train, "val": val, "test": test}
    return known


def run(arguments):
    return app(arguments, prog_name="wonted", standalone_mode=False) or 0


def parse(arguments):
    """Have the real command line read the arguments, with nothing behind its commands."""
    command = typer.main.get_command(app)
    commands = [command]
    for each in commands:
        each.callback = None
        commands += getattr(each, "commands", {}).values()
    with pytest.raises(SystemExit) as stopped:
        command.main(arguments, "wonted")
    return stopped.value.code or 0


def commands_in(block):
    """The arguments of each `wonted` command, also where it ends a pipe."""
    lines = re.findall(r"(?:^|\| )wonted (.*)", block.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


def examples(page):
    text = page.read_text(encoding="utf-8")
    for long, short in SHORTER.items():
        text = text.replace(long, short)
    return [
        (kind, code) for kind, code in BLOCK.findall(text) if kind == "python" or commands_in(code)
    ]


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.stem)
def test_the_examples_run(page, stock, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(stock, tmp_path / "user"))
    monkeypatch.setenv("WONTED_STORE", "wonted.db")
    monkeypatch.setattr(sys, "path", list(sys.path))
    namespace = variables(page.read_text(encoding="utf-8"))
    for kind, code in examples(page):
        if kind == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for arguments in commands_in(code):
            line = shlex.join(["wonted", *arguments])
            assert (parse if ONLY_PARSED.search(line) else run)(arguments) == 0, line


def test_a_command_that_is_only_parsed_does_nothing_and_can_fail(tmp_path):
    assert parse(["demo", str(tmp_path)]) == 0
    assert not any(tmp_path.iterdir())
    assert parse(["fleet", "learn", "healthy", "--shceduler", "x"]) == 2


@every_page
def test_commands_in_the_text_have_only_real_options(page, capsys):
    for line in re.findall(r"`wonted ([a-z-][^`]*)`", prose(page)):
        status, complaint = parse(shlex.split(line)), capsys.readouterr().err
        # A sentence may name a command without its arguments.
        assert status == 0 or re.search("Missing|Commands:", complaint), f"{line}: {complaint}"


@every_page
def test_the_benchmarks_that_are_named_exist(page):
    modules = re.findall(r"python -m (benchmarks[\w.]*\w)", page.read_text(encoding="utf-8"))
    assert [module for module in modules if find_spec(module) is None] == []


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], link
