import pytest

from tests.engine.drafts import lines_read


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat a.py 2>/dev/null", "x\ny", [("a.py", 1, ["x", "y"])]),
        ("sed -n '2,3p;9,20p' a.py", "x\ny\nz\n", [("a.py", 2, ["x", "y"]), ("a.py", 9, ["z"])]),
        ("sed -n '9,9p;2,3p' a.py", "x\ny\nz", [("a.py", 2, ["x", "y"]), ("a.py", 9, ["z"])]),
        ("sed -n '5,90p' a.py", "x\ny\n", [("a.py", 5, ["x", "y"])]),
        ("cat my\\ notes.py", "x\ny", [("my notes.py", 1, ["x", "y"])]),
        # The host may have trimmed blank lines from the start.
        ("sed -n '5,90p' a.py", "x\ny", [("a.py", None, ["x", "y"])]),
        ("sed -n '2,3p;9,20p' a.py", "x\ny\nz", []),
        # The spans overlap, so their lines are interleaved.
        ("sed -n '1,2p;2,3p' a.py", "x\ny\ny\nz", []),
        ("sed -n '2,3p' a.py && sed -n 7,7p b.py", "x\ny\nz", [("a.py", 2, ["x", "y"]), ("b.py", 7, ["z"])]),
        ("nl -ba a.py | sed -n '1,1p;8,9p'", "  1\tx\n  8\ty\n  9\t z", [("a.py", 1, ["x"]), ("a.py", 8, ["y", " z"])]),
        ("cat -n a.py; cat -n b.py", "  1\tx\n  2\ty\n  1\tz", [("a.py", 1, ["x", "y"]), ("b.py", 1, ["z"])]),
        ("cat a.py", "w\nx\nhalf…900 tokens truncated…way\nz", [("a.py", 1, ["w"])]),
        ("head -2 a.py && sed -n '20,21p' a.py", "w\nx\ny\nz", [("a.py", 1, ["w", "x"]), ("a.py", 20, ["y", "z"])]),
        ("cd /shop && sed -n '4,5p' src/a.py", "x\ny", [("/shop/src/a.py", 4, ["x", "y"])]),
        ("cat ids.tsv", "1\tx\n2\ty", [("ids.tsv", 1, ["1\tx", "2\ty"])]),
        ("cat a.py; sed -n '2,3p' a.py", "x\ny\nz\ny\nz", []),
        # Either file could be the short one.
        ("sed -n '1,2p' a.py; sed -n '1,2p' b.py", "x\ny\nz", []),
        ("cat a.py; cat b.py", "x\ny\nz", []),
        ("cat a.py && make", "x\ny", []),
        ("cat a.py | grep x", "x\nx", []),
        ("cat $FILE", "x\ny", []),
        ("cd /d D:/shop && cat a.py", "x\ny", []),
        ("cat a.py", "cat: a.py: No such file or directory", []),
        ("git diff", "--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-x\n+y", []),
    ],
)
def test_printed_lines_are_placed_only_where_there_is_no_doubt(command, output, expected):
    assert lines_read("bash", {"command": command}, output) == expected


@pytest.mark.parametrize(
    ("path", "output", "expected"),
    [
        ("a.py", "1:def f():\n2:  x\n…\n40:def g():", [("a.py", 1, ["def f():", "  x"]), ("a.py", 40, ["def g():"])]),
        ("a.py", "1: def f():\n2:   x\n3: ", [("a.py", 1, ["def f():", "  x", ""])]),
        ("a.py", "1: x\n\n(End of file - total 1 lines)", [("a.py", 1, ["x"])]),
        ("a.log", "14:05 up\n14:06 down", [("a.log", 1, ["14:05 up", "14:06 down"])]),
        ("a.py:7-8", "[a.py#1F2E]\n7:  x\n8:  y", [("a.py", 7, ["  x", "  y"])]),
        ("a.py", '{"content": "1|  x\\n2|  y", "total_lines": 2}', [("a.py", 1, ["  x", "  y"])]),
        ("a.py:50-51", "x\ny", [("a.py", 50, ["x", "y"])]),
    ],
)
def test_a_read_keeps_its_numbers_and_indentation(path, output, expected):
    assert lines_read("read", {"path": path}, output) == expected
