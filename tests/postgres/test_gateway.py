import os
import re
import shlex
import subprocess

from tests.gateway.provider import Provider
from tests.gateway.support import TOO_LONG, Gateway, history


def test_a_gateway_keeps_originals_in_the_database_and_its_url_out_of_views(url, tmp_path):
    messages = history("openai-chat", "databases", TOO_LONG)
    flags = ("--store", url, "--recovery", "command")
    with Provider() as provider, Gateway(provider.url, tmp_path / "state", *flags) as gateway:
        gateway.ask("openai-chat", messages)

    view = "\n".join(message.get("content") or "" for message in provider.seen[0].messages)
    command, handle = re.search(r"behind an id: (.*) ID\]", view)[1], re.search(r"In full: \w+ (h\d+)", view)[1]
    environment = os.environ | {"TURNFOLD_STORE": url}
    original = subprocess.run([*shlex.split(command), handle], env=environment, capture_output=True, text=True).stdout
    assert messages[2]["content"] in original
    assert "postgresql://" not in view + gateway.output
    assert [path.name for path in gateway.state_dir.iterdir()] == ["gateway.sqlite3"]
