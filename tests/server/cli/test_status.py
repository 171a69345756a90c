import subprocess
import sys

import pytest

from tests.hosting import LocalHost
from tests.raw_server import RawServer
from tests.resilience.chats import chat, contents, output, params, process
from tests.server.stores.filled import Filled
from turnfold_server.stores.store import id_of


@pytest.fixture
def store(tmp_path, capsys):
    return Filled(tmp_path / "state é", capsys)


def test_an_empty_store_is_not_made_by_looking(store):
    assert store.run("status") == (0, f"0 conversations, 0 bytes, in {store.state_dir}\n", "")
    assert not store.state_dir.exists()


def test_the_last_used_comes_first_and_looking_is_no_use(store):
    store.add("old", days_ago=40)
    store.add("side", days_ago=2, ephemeral=True)
    store.add("[bold]\x1b[2J")
    before = contents(store.state_dir)
    for _ in range(2):
        _, newest, side, old, total = store.run("status")[1].splitlines()
        assert newest.startswith("[bold]\\x1b[2J") and "just now" in newest
        assert side.startswith("side") and "2 days ago" in side
        assert store.folder("old").name in old and "40 days ago" in old
        assert total.startswith("3 conversations")
    assert contents(store.state_dir) == before


def test_one_conversation_by_key_or_id(store):
    plan = store.add("chat")["plan"]
    found = store.json("status", "chat")
    assert found == store.json("status", store.folder("chat").name)
    assert (found["sessionKey"], found["plans"], found["attachments"], found["problem"]) == ("chat", 1, 1, None)
    assert found["bytes"] == sum(map(len, contents(store.state_dir).values()))
    assert found["archivedCharacters"] > found["archivedItems"] > 0
    assert f"Transcript   {plan['transcriptPath']}\n" in store.run("status", "chat")[1]


@pytest.mark.parametrize("key", ["nothing", "..", "\udcff"])
def test_an_unknown_key(store, key):
    store.add("chat")
    status, _, error = store.run("status", key)
    assert status == 1 and "There is no conversation" in error


def test_a_damaged_conversation_is_listed_with_the_rest(store):
    store.add("sound")
    store.add("damaged")
    store.damage("damaged")
    status, listed, _ = store.run("status")
    assert status == 0 and "sound" in listed and "(unreadable)" in listed and "turnfold doctor" in listed
    status, shown, _ = store.run("status", "damaged")
    assert status == 1 and "is damaged" in shown


def opening_with(*texts):
    history = chat("wombat")
    history[0]["items"] = [{"kind": "text", "text": text} for text in texts]
    return history


def test_it_shows_the_project_and_what_the_user_first_typed(store):
    reminder = "<system-reminder>\nToday is Monday.\n</system-reminder>"
    history = opening_with(
        "# AGENTS.md instructions for /app\nBe brief.", reminder, f"{reminder}\nFix the\n<b>cart</b>"
    )
    with LocalHost(store.state_dir) as host:
        process(host, "chat", history, hostName="codex", project="/work/shop")
        assert store.run("status")[1].splitlines()[1].endswith("/work/shop: Fix the <b>cart</b>")
    assert "Host         codex\nProject      /work/shop\nFirst prompt Fix the" in store.run("status", "chat")[1]


def test_a_server_takes_the_host_and_project_from_initialize(store):
    options = {"stateDir": str(store.state_dir), "tokenizer": "estimate"}
    with RawServer([sys.executable, "-m", "turnfold_server", "serve"]) as server:
        said = {"clientInfo": {"name": "pi"}, "rootUri": None, "workspaceFolders": [{"uri": "file:///my%20app"}]}
        server.request("initialize", said | {"initializationOptions": options})
        server.request("compact/process", params("chat", chat("wombat")))
        [listed] = server.request("session/list", {})["result"]["sessions"]
    assert (listed["hostName"], listed["project"], listed["firstPrompt"]) == ("pi", "/my app", "Look into wombat")


def test_status_and_explain_mask_credentials_that_recall_gives_back(store):
    secret = "ghp_" + "Zq81xT" * 6
    history = opening_with(f"{'Deploy it. ' * 17}{secret}")  # The first prompt is cut within it.
    history[1]["items"][0] |= {"output": f"{'.' * 190}\n{secret} is the platypus\n{output('wombat', 0)}"}
    with LocalHost(store.state_dir) as host:
        process(host, f"user {secret}", history, project=f"https://me:{secret}@example.com/repo")
    name = store.folder(f"user {secret}").name
    handle = store.json("explain", name, "platypus")["items"][0]["handle"]
    for command in (["status"], ["status", name], ["explain", name], ["explain", name, "platypus"], ["stats"]):
        assert secret[:8] not in store.run(*command)[1]
    assert secret[:8] not in store.run("explain", name, handle, "--json")[1]
    assert secret in store.run("recall", name, handle)[1]


SESSION = "0197c3aa-51f2-7e10-9a3b-6d2f0c8e4b71"
KEYS = [f"codex-{SESSION}", f"codex-{SESSION}/helper", "pi:0197ffff-0000-7000-8000-000000000000", "user-42", "user-43"]


@pytest.mark.parametrize(
    ("name", "key", "deletes"),
    [
        (SESSION, KEYS[0], True),
        (SESSION[:8], KEYS[0], True),
        (SESSION[:5], KEYS[0], False),
        (f"{SESSION}/h", KEYS[1], True),
        ("pi:", KEYS[2], False),
        (id_of("user-42")[:8], "user-42", True),
        (id_of("user-42")[:4], "user-42", False),
    ],
)
def test_a_session_id_or_a_unique_prefix_names_a_conversation(store, name, key, deletes):
    for each in KEYS:
        store.add(each)
    assert store.json("status", name)["sessionKey"] == key
    assert store.run("explain", name)[0] == 0
    assert (store.run("gc", "--key", name)[0] == 0) == deletes == (not store.folder(key).exists())


def test_a_prefix_of_several_names_them_and_none_stands_in_for_a_key_that_is_gone(store):
    store.add("customer-42")
    assert store.run("gc", "--key", "customer-4")[0] == store.run("export", "customer-4")[0] == 1
    store.add("customer-43")
    status, _, error = store.run("status", "customer-4")
    assert status == 1 and "could mean 2 conversations: customer-42, customer-43" in error


@pytest.mark.parametrize("command", [["status"], ["stats"], ["gc", "--older-than", "1d"]], ids=" ".join)
def test_a_command_that_only_needs_the_store_does_not_wait_for_the_engine(store, command):
    store.add("chat")
    script = "import sys; from turnfold_server.cli import main; assert not main(sys.argv[1:]); print(*sys.modules)"
    arguments = [sys.executable, "-c", script, *command, "--state-dir", store.state_dir]
    imported = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout.split()
    assert "sqlite3" in imported and not {"anyio", "pygls", "turnfold_engine.serving"} & set(imported)
