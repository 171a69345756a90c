"""The real Codex under `turnfold run`, offline against a scripted model. `make test-hosts` installs and runs it."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
import traceback
import uuid
from pathlib import Path
from unittest import mock

import pytest

from tests.gateway.provider import Provider, answer, overflow_in_stream, responses_events, said
from tests.gateway.support import TURNFOLD, WORDS
from turnfold_server.gateway.codex import Codex

CODEX = Path(__file__).parent / "node_modules/.bin/codex"
WINDOW = 70_000  # Codex is told this one.
REAL_WINDOW = 48_000  # The provider refuses more, which is less than the gateway's trigger.
PAGES = 28  # Each is about 5,000 tokens.
OFFLINE = f"""
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
otel.exporter = "none"
otel.metrics_exporter = "none"
approval_policy = "never"
model_context_window = {WINDOW}
"""


def shell(command):
    script = f"const result = await tools.exec_command({json.dumps({'cmd': command})}); text(result.output);"
    return {"type": "custom_tool_call", "call_id": f"call_{uuid.uuid4().hex}", "name": "exec", "input": script}


def collaborate(name, **arguments):
    call = {"call_id": f"call_{uuid.uuid4().hex}", "name": name, "arguments": json.dumps(arguments)}
    return {"type": "function_call", "namespace": "collaboration", **call}


def text_of(value):
    """Every string in a request's items."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return str(value)


class Model:
    """Plays each agent as a generator, which is sent a request and yields the item that answers it."""

    def __init__(self, project, main_agent):
        self.refused, self.accepted = [], []
        self._project, self._main_agent, self._agents = project, main_agent, {}

    def __call__(self, exchange):
        seen = exchange.seen
        if seen.tokens > REAL_WINDOW:
            self.refused.append(seen)
            return overflow_in_stream(exchange)
        self.accepted.append(seen)
        try:
            item = self._next_item(seen)
        except Exception:
            return exchange.send_json({"error": {"message": traceback.format_exc()}}, 400)
        return exchange.stream(responses_events(seen.tokens, item))

    def _next_item(self, seen):
        if agent := self._agents.get(thread := seen.headers["thread-id"]):
            return agent.send(seen)
        self._agents[thread] = (subagent if seen.headers["x-codex-parent-thread-id"] else self._main_agent)(
            self._project
        )
        return next(self._agents[thread])


def main_agent(project):
    yield from read_pages(project, "main", PAGES)
    yield collaborate("spawn_agent", task_name="reader", message="Read the other pages.")
    seen = yield collaborate("wait_agent", timeout_ms=300_000)
    assert "The subagent is done." in text_of(seen.messages[-1])
    yield from search_for_code(seen, "main-0")
    seen = yield said("The task is done.")
    yield from look_up_id(seen)
    yield said("The task is done again.")


def subagent(project):
    seen = yield from read_pages(project, "subagent", PAGES // 2)
    yield from search_for_code(seen, "subagent-0")
    yield from search_for_code(seen, "main-1")  # Its parent read this one.
    yield said("The subagent is done.")


def read_pages(project, name, count):
    """Each page has a code in its middle, and is deleted once read. Gives the last request."""
    for page in (f"{name}-{number}" for number in range(count)):
        words = random.Random(page)
        lines = [" ".join(words.choices(WORDS, k=16)) for _ in range(200)]
        lines[100] = f"{page} has the code {code_of(page)}"
        (project / page).write_text("\n".join(lines))
        seen = yield shell(f"cat {page}")
        assert code_of(page) in text_of(seen.messages[-1])
        (project / page).unlink()
    return seen


def code_of(page):
    return "".join(random.Random(page).choices("abcdefghijklmnop", k=12))


def transcript_named_in(view):
    assert not re.search(r"recall h\d", view)
    return shlex.quote(re.search(r"/\S+transcript\.md", view)[0])


def search_for_code(seen, page):
    """The write must fail, which shows that the search ran in the sandbox."""
    view = text_of(seen.messages)
    assert code_of(page) not in view
    seen = yield shell(f"grep '^{page} has the code' {transcript_named_in(view)}; touch written || echo unwritable")
    assert code_of(page) in text_of(seen.messages[-1])
    assert "unwritable" in text_of(seen.messages[-1])


def pruned_page(view):
    """A page whose code is gone from the view, and the id that follows its call."""
    named = re.findall(r"cat (main-\d+)(?:(?!cat main).)*?(h\d{15})", view, re.DOTALL)
    return next((page, handle) for page, handle in named if code_of(page) not in view)


def look_up_id(seen):
    page, handle = pruned_page(view := text_of(seen.messages))
    seen = yield shell(f"grep -A 120 {handle} {transcript_named_in(view)}")
    assert code_of(page) in text_of(seen.messages[-1])


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/.codex").mkdir(parents=True)
    (tmp_path / "project").mkdir()
    return tmp_path / "home"


def environment(home, provider):
    """Any request for another host would go to the provider as its proxy, and be refused."""
    assert CODEX.exists(), "Run `make test-hosts`, which installs Codex."
    path = os.pathsep.join([str(Path(shutil.which("node")).parent), os.defpath])
    return {"PATH": path, "HOME": str(home), "HTTPS_PROXY": provider.url}


def run(home, provider, *arguments, flags=()):
    command = [*TURNFOLD, "run", "--tokenizer", "estimate", *flags, "--", CODEX, "exec", "--skip-git-repo-check"]
    ran = subprocess.run(
        [*command, *arguments],
        cwd=home.parent / "project",
        env=environment(home, provider) | {"CODEX_API_KEY": "made-up"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    said_by_turnfold = [line for line in ran.stderr.splitlines() if line.startswith("turnfold: ")]
    print(*said_by_turnfold, sep="\n")
    assert ran.returncode == 0, ran.stderr[-3000:]
    return ran.stdout.strip(), said_by_turnfold


def test_a_long_task_with_a_subagent_an_overflow_and_a_resume(home):
    model, config = Model(home.parent / "project", main_agent), home / ".codex/config.toml"
    with Provider() as provider:
        provider.default = model
        config.write_text(settings := f'{OFFLINE}openai_base_url = "{provider.url}/v1"\n')

        result, lines = run(home, provider, "Read every page.")
        before_resume = len(model.accepted)
        resumed, lines_after_resume = run(home, provider, "resume", "--last", "Look again.")

    assert (result, resumed) == ("The task is done.", "The task is done again.")
    assert max(int(size.replace(",", "")) for size in re.findall(r"pruned (\S+) tokens", "".join(lines))) > 2 * WINDOW
    kinds = {json.loads(seen.headers["x-codex-turn-metadata"])["request_kind"] for seen in provider.seen}
    assert kinds == {"turn"}  # Codex never asked for a summary.

    assert len(model.refused) == 1  # The subagent inherits what the overflow taught.
    assert "1 overflow retried;" in lines[-1]
    assert len({line.split()[1] for line in lines if "pruned" in line}) == 2
    for seen in model.accepted:
        task = "Read the other pages." if seen.headers["x-codex-parent-thread-id"] else "Read every page."
        assert task in text_of(seen.messages)

    last, first_resumed = model.accepted[before_resume - 1].messages, model.accepted[before_resume].messages
    assert list(map(text_of, first_resumed[: len(last)])) == list(map(text_of, last))
    assert "0 plans" in lines_after_resume[-1]
    thread = provider.seen[0].headers["thread-id"]
    assert lines[-2].endswith(f"run: turnfold run --tokenizer estimate -- codex resume {thread}")
    assert config.read_text() == settings


def test_the_recall_command_works_in_the_sandbox(home):
    def agent(project):
        view = text_of((yield from read_pages(project, "main", 6)).messages)
        command, (page, handle) = re.search(r"behind an id: (.*) ID\]", view)[1], pruned_page(view)
        seen = yield shell(f"{command} {handle} | grep 'has the code'; touch written || echo unwritable")
        assert code_of(page) in text_of(seen.messages[-1])
        assert "unwritable" in text_of(seen.messages[-1])
        yield said("Found it.")

    with Provider() as provider:
        provider.default = Model(home.parent / "project", agent)
        (home / ".codex/config.toml").write_text(f'{OFFLINE}openai_base_url = "{provider.url}/v1"\n')

        result, _ = run(home, provider, "Read every page.", flags=("--recovery", "command", "--limit", "40k"))

    assert result == "Found it."


def kinds_of(provider):
    return [json.loads(seen.headers["x-codex-turn-metadata"])["request_kind"] for seen in provider.seen]


def reader(project):
    yield from read_pages(project, "main", 10)
    yield said("Read.")


def test_a_trusted_projects_limit_is_kept_and_a_fork_starts_from_the_view(home):
    project = home.parent / "project"
    (project / ".codex").mkdir()
    (project / ".codex/config.toml").write_text("model_auto_compact_token_limit = 45_000")
    with Provider() as provider:
        provider.default = Model(project, reader)
        trust = f"[projects.'{project}']\ntrust_level = 'trusted'"
        (home / ".codex/config.toml").write_text(f'{OFFLINE}openai_base_url = "{provider.url}/v1"\n{trust}')

        _, lines = run(home, provider, "Read every page.")
        provider.default = answer
        run(home, provider, "fork", provider.seen[0].headers["thread-id"], "Go on.")

    assert set(kinds_of(provider)) == {"turn"}
    assert "overflow" not in lines[-1]
    *_, parent, fork = provider.seen
    assert fork.headers["thread-id"] != parent.headers["thread-id"]
    assert transcript_named_in(text_of(fork.messages)) == transcript_named_in(text_of(parent.messages))


def test_after_codex_summarises_the_user_is_warned_and_the_model_finds_the_originals(home):
    def agent(project):
        seen = yield from read_pages(project, "main", 1)
        while "transcript.md" not in text_of(seen.messages):
            (project / "more").write_text(" ".join(random.Random(0).choices(WORDS, k=3000)))
            seen = yield shell("cat more")
        yield from search_for_code(seen, "main-0")
        yield said("Found it.")

    def reply(exchange):
        if json.loads(exchange.seen.headers["x-codex-turn-metadata"])["request_kind"] == "compaction":
            return exchange.stream(responses_events(1000, {"type": "compaction", "encrypted_content": "opaque"}))
        return model(exchange)

    model = Model(home.parent / "project", agent)
    with Provider() as provider:
        provider.default = reply
        settings = f'{OFFLINE}model_auto_compact_token_limit = 30_000\nopenai_base_url = "{provider.url}/v1"\n'
        (home / ".codex/config.toml").write_text(settings)

        result, lines = run(home, provider, "Read every page.", flags=("--limit", "200k"))

    assert (result, kinds_of(provider).count("compaction")) == ("Found it.", 1)
    assert sum("Codex wrote its own summary" in line for line in lines) == 1


def test_the_models_windows_come_from_codex(home):
    with Provider() as provider, mock.patch.dict(os.environ, environment(home, provider), clear=True):
        (home / ".codex/config.toml").write_text(f'{OFFLINE}openai_base_url = "{provider.url}/v1"\n')

        catalogue = Codex([str(CODEX)]).catalogue()

    assert catalogue
    assert all(100_000 < model.context_window <= model.max_context_window for model in catalogue)


def test_a_provider_of_the_users_own(home):
    def agent(project):
        yield said("Hello.")

    with Provider() as provider:
        provider.default = Model(home.parent / "project", agent)
        table = f'name = "Own"\nbase_url = "{provider.url}/own"\nwire_api = "responses"\nenv_key = "CODEX_API_KEY"\n'
        (home / ".codex/config.toml").write_text(f'{OFFLINE}model_provider = "own"\n[model_providers.own]\n{table}')

        result, lines = run(home, provider, "-c", 'model_reasoning_effort="low"', "Say hello.")

    (seen,) = provider.seen
    assert (result, seen.path, seen.headers["authorization"]) == ("Hello.", "/own/responses", "Bearer made-up")
    assert "1 request, 0 plans" in lines[-1]


def test_a_saved_api_key_makes_openais_api_the_upstream(home):
    """It only asks Codex how it is logged in. No gateway is started."""
    (home / ".codex/config.toml").write_text(f'{OFFLINE}cli_auth_credentials_store = "file"\n')
    with Provider() as provider, mock.patch.dict(os.environ, environment(home, provider), clear=True):
        subprocess.run([CODEX, "login", "--with-api-key"], input=b"sk-made-up-for-a-test", check=True, timeout=60)

        assert Codex([str(CODEX)]).base_url() == "https://api.openai.com/v1"
