import pytest

from turnfold_engine.base.parts import Kind, Part
from turnfold_engine.history.conventions import Conventions
from turnfold_engine.history.file_reads import reads_of

DIFF = """diff --git a/a.py b/a.py
index 1111111..2222222 100644
--- a/a.py
+++ b/a.py
@@ -3,3 +3,3 @@ def top():
 kept
-old
+new

@@ -40 +40 @@
-before
+after
\\ No newline at end of file
diff --git a/gone.py b/gone.py
--- a/gone.py
+++ /dev/null
@@ -1 +0,0 @@
-only"""


def reads(name, arguments, output):
    call, result = Part(Kind.CALL, (), name=name, input=arguments), Part(Kind.RESULT, (), output)
    return reads_of(Conventions({}), call, result)


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat a.py 2>/dev/null", "x\ny", [("a.py", 1, ["x", "y"])]),
        ("sed -n '2,3p;9,20p' a.py", "x\ny\nz", [("a.py", 2, ["x", "y"]), ("a.py", 9, ["z"])]),
        ("sed -n '2,3p' a.py && sed -n 7,7p b.py", "x\ny\nz", [("a.py", 2, ["x", "y"]), ("b.py", 7, ["z"])]),
        ("nl -ba a.py | sed -n '1,1p;8,9p'", "  1\tx\n  8\ty\n  9\t z", [("a.py", 1, ["x"]), ("a.py", 8, ["y", " z"])]),
        ("cat -n a.py; cat -n b.py", "  1\tx\n  2\ty\n  1\tz", [("a.py", 1, ["x", "y"]), ("b.py", 1, ["z"])]),
        ("cat a.py", "x\nhalf…900 tokens truncated…way\nz", [("a.py", 1, ["x"])]),
        ("head -2 a.py && sed -n '20,21p' a.py", "w\nx\ny\nz", [("a.py", 1, ["w", "x"]), ("a.py", 20, ["y", "z"])]),
        ("cd /shop && sed -n '4,5p' src/a.py", "x\ny", [("/shop/src/a.py", 4, ["x", "y"])]),
        ("cat ids.tsv", "1\tx\n2\ty", [("ids.tsv", 1, ["1\tx", "2\ty"])]),
        ("cat a.py; sed -n '2,3p' a.py", "x\ny\nz\ny\nz", []),
        # Either file could be the short one.
        ("sed -n '1,2p' a.py; sed -n '1,2p' b.py", "x\ny\nz", []),
        ("cat a.py; cat b.py", "x\ny\nz", []),
        ("cat a.py && make", "x\ny", []),
    ],
)
def test_printed_lines_are_placed_only_where_there_is_no_doubt(command, output, expected):
    assert reads("bash", {"command": command}, output) == expected


@pytest.mark.parametrize(
    "command",
    ["git diff", "cd app && git diff HEAD -- a.py", "git --no-pager diff | head -90", "git diff -U5 main a.py"],
)
def test_a_diff_of_the_working_tree_shows_its_new_side(command):
    assert reads("bash", {"command": command}, DIFF) == [("a.py", 3, ["kept", "new", ""]), ("a.py", 40, ["after"])]


@pytest.mark.parametrize(
    "command",
    [
        *("git diff --cached", "git diff main...HEAD", "git diff main HEAD~2", "git diff v1.2 feature/x"),
        *("git show", "git diff | grep -v x", "cd ../other && git diff"),
    ],
)
def test_another_diff_says_nothing_of_the_files_as_they_are(command):
    assert reads("bash", {"command": command}, DIFF) == []


@pytest.mark.parametrize(
    ("path", "output", "expected"),
    [
        ("a.py", "1:def f():\n2:  x\n…\n40:def g():", [("a.py", 1, ["def f():", "  x"]), ("a.py", 40, ["def g():"])]),
        ("a.py", "1: def f():\n2:   x\n3: ", [("a.py", 1, ["def f():", "  x", ""])]),
        ("a.py", "1: x\n\n(End of file - total 1 lines)", [("a.py", 1, ["x"])]),
        ("a.log", "14:05 up\n14:06 down", [("a.log", 1, ["14:05 up", "14:06 down"])]),
        ("a.py:50-51", "x\ny", [("a.py", 50, ["x", "y"])]),
    ],
)
def test_a_read_keeps_its_numbers_and_indentation(path, output, expected):
    assert reads("read", {"path": path}, output) == expected
