import pytest

from wonted.live.sources.lines import Lines


def read(text, decimal=None):
    """What each line holds, when they come one at a time."""
    lines = Lines(decimal)
    return [each.content for line in text.splitlines(True) for each in lines.messages([line])]


@pytest.mark.parametrize(
    ("text", "decimal", "last"),
    [
        ("a;b\n10.844;1,5\n", None, 10_844),
        ("a;b\n1;1,5\n10.844;2\n", None, 10_844),
        ("a;b\n10.844;1.5\n", ",", 10.844),
        ("a;b\n10.844;1\n", ",", 10_844),
        ("a;b\n10.844;1\n", ".", 10.844),
        ("a;b\n10,844;1\n", None, 10.844),
        ("a,b\n10.844,1\n", ",", 10.844),
        ('a,b\n"10,844",1\n', None, 10_844),
        ('a,b\n"10,5",1.5\n', None, 10.5),
    ],
)
def test_numbers_in_lines_are_read_as_in_a_file(text, decimal, last):
    assert float(read(text, decimal)[-1].row["a"]) == last


def test_a_line_with_an_unclear_number_is_refused():
    [error] = read("a;b\n10.844;1\n")
    assert "decimals or thousands" in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "Export of pump 7\n\nflow,load,speed\nl/min,%,rpm\n1.5,2,3\n4.5,5,6\n",
        "flow load speed\n1.5  2 3\n 4.5 5 6\n",
        "flow;load;speed;\n1,5;2;3;\nflow;load;speed;\n4,5;5;6\n",
    ],
    ids=["title and units", "spaces", "the header again"],
)
def test_a_table_in_a_pipe_is_laid_out_as_a_file_is(text):
    rows = [[float(each.row[name]) for name in ("flow", "load", "speed")] for each in read(text)]
    assert rows == [[1.5, 2, 3], [4.5, 5, 6]]
