from io import StringIO

import pytest

from wonted.live.sources.lines import messages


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
    *_, message = messages(StringIO(text), decimal)
    assert float(message.rows["a"]) == last


def test_a_line_with_an_unclear_number_is_refused():
    [message] = messages(StringIO("a;b\n10.844;1\n"))
    assert "decimals or thousands" in str(message.rows)
