"""What is read from a call: what it may have done, how it ended, and where."""

import pytest

from tests.engine.drafts import facts_of
from turnfold_engine.history.paths import may_be_one_file, resolved
from turnfold_engine.model_text import fact_text


def bash(command, output="", failed=False, shell="Bash"):
    return shell, {"command": command}, output, failed


@pytest.mark.parametrize(
    ("act", "commands"),
    [
        ("look", ["ls -l | wc -l", "git -C app log -3", "git stash list", "gh pr view 4", "echo 'rm a' 2>/dev/null"]),
        ("look", ["curl -s localhost/health", "sed -n '1,9p' a.py", "node --version", "cat <<EOF\nrm a\nEOF"]),
        ("check", ["pytest -q", "npm run test:unit", "CI=1 timeout 60 cargo test", "make", "uv run mypy ."]),
        ("act", ["git push", "git branch topic", "mkdir -p out", "gh pr create --fill"]),
        ("edit", ["echo x > a.py", "pytest > log.txt", "cat <<'EOF' >> a.py\nx\nEOF"]),
        ("change", ["sed -i s/a/b/ a.py", "git stash", "./deploy", "ls; rm a", 'echo "$(rm a)"', "echo `rm a`"]),
        ("change", ["ruff check --fix", "jest -u", "npm run lint:fix", "find . -delete", "curl -X POST localhost"]),
        ("change", ["ls | xargs rm", "gh pr checkout 4", "for f in *; do rm $f; done", "cat a | tee b"]),
    ],
)
def test_a_command_is_harmless_only_if_it_is_known_to_be(act, commands):
    assert {fact.target: fact.act for fact in facts_of(*map(bash, commands))} == dict.fromkeys(commands, act)


@pytest.mark.parametrize(
    ("name", "act"),
    [("get_order", "look"), ("mcp__crm__listUsers", "look"), ("refund", "change"), ("get_or_create_user", "change")],
)
def test_an_unknown_tool_is_an_act_unless_its_name_says_that_it_reads(name, act):
    assert facts_of((name, {"id": 7}, "{}"))[0].act == act


@pytest.mark.parametrize(
    ("ending", "commands"),
    [
        ("ok", ["pytest", "cd app; pytest", "make && pytest 2>&1", "(cd app && pytest)", "pytest\n"]),
        ("returned", ["pytest | tail", "pytest; echo done", "pytest || true", "pytest &", "(make) | head"]),
        ("returned", ["curl -f localhost | jq .", "curl -f localhost || echo down", "make\npytest"]),
    ],
)
def test_a_status_that_the_shell_may_have_hidden_is_not_ok(ending, commands):
    assert {fact.target: fact.ending for fact in facts_of(*map(bash, commands))} == dict.fromkeys(commands, ending)


@pytest.mark.parametrize(
    ("output", "ending"),
    [
        ("Successfully replaced 1 block in src/not_found.py.", "ok"),
        ("The change is pending review.", "returned"),
        ("No changes were made.", "returned"),
        ("", "returned"),
        ("patch rejected by user", "refused"),
        ("Error: no match", "failed"),
    ],
)
def test_an_edit_is_made_only_if_its_result_says_so(output, ending):
    assert facts_of(("edit", {"path": "a.py", "oldText": "a", "newText": "b"}, output))[0].ending == ending


@pytest.mark.parametrize(
    ("call", "folder"),
    [
        (bash("cd app && ls"), "/shop/app"),
        (bash("cd ../docs"), "/docs"),
        (bash('cd "C:\\My Shop\\app"'), "C:/My Shop/app"),
        (bash("(cd app && ls)"), "/shop"),
        (bash("cd /tmp", "Shell cwd was reset to /shop"), "/shop"),
        (bash("cd app", "The user doesn't want to proceed.", True), "/shop"),
        (bash("cd app", shell="shell_command"), "/shop"),
        (bash("cd app && make", "Exit code 2", True), None),
        (bash("cd $BUILD"), None),
        (bash("cd -"), None),
        (bash("test -d app || cd lib"), None),
    ],
)
def test_the_shells_folder_is_followed_or_else_unknown(call, folder):
    assert facts_of(bash("cd /shop"), call, bash("ls"))[-1].folder == folder


@pytest.mark.parametrize(
    ("path", "other", "may_be"),
    [
        ("a.py", "./a.py", True),
        ("a.py", "/shop/app/a.py", True),
        ("../app/a.py", "app/a.py", True),
        ("c:\\shop\\A.py", "C:/shop/a.py", True),
        ("C:\\shop\\a.py", "/c/shop/a.py", True),
        ("a.py", "app/a.py", False),
        ("/shop/lib/a.py", "/shop/app/a.py", False),
    ],
)
def test_two_paths_are_one_file_unless_they_cannot_be(path, other, may_be):
    assert may_be_one_file(resolved("", path), resolved("", other)) == may_be


@pytest.mark.parametrize(
    ("printed", "ending"),
    [("Not logged in", "returned"), ('{"exit_code": 1, "output": ""}', "failed"), ('{"exit_code": 0}', "ok")],
)
def test_a_script_that_ran_to_its_end_says_nothing_of_its_command(printed, ending):
    script = {"input": 'text((await tools.exec_command({cmd: "deploy"})).output)'}
    assert (
        facts_of(("exec", script, f"Script completed\nWall time 1 seconds\nOutput:\n{printed}", False))[0].ending
        == ending
    )


@pytest.mark.parametrize("command", ["D=/tmp/a; rm -r $D", "A=$(./drop); echo done", "PASSWORD='k9;Zq7v' psql"])
def test_a_command_loses_no_assignment_but_that_of_a_long_path(command):
    commands = f"cd app && {command}", f"D=/{'deep/' * 9}; {command}"
    assert [fact_text.command(fact) for fact in facts_of(*map(bash, commands))] == [command, f"… {command}"]
