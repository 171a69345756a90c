"""A state folder for the commands that work on one."""

import json
import os
import time

from tests.hosting import LocalHost
from tests.resilience.chats import chat, process
from turnfold_server.cli import main
from turnfold_server.stores.sqlite.layout import database_path, folder_of

DAY = 86_400


class Filled:
    def __init__(self, state_dir, capsys):
        self.state_dir, self._capsys = state_dir, capsys

    def add(self, key, secret="wombat", *, days_ago=0, **params):
        with LocalHost(self.state_dir) as host:
            result = process(host, key, chat(secret, image=True), **params)
        self.age(key, days_ago)
        return result

    def age(self, key, days):
        os.utime(self.folder(key), (time.time() - days * DAY,) * 2)

    def folder(self, key):
        return folder_of(self.state_dir, key)

    def damage(self, key):
        database_path(self.folder(key)).write_bytes(b"no database" * 100)

    def run(self, command, *arguments):
        """The exit status, stdout and stderr."""
        return main([command, "--state-dir", str(self.state_dir), *arguments]), *self._capsys.readouterr()

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json")[1])

    def keys(self):
        return [each["sessionKey"] for each in self.json("status")["conversations"]]
