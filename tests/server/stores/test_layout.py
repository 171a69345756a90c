from pathlib import Path

import pytest

from turnfold_protocol.errors import TurnfoldError
from turnfold_server.stores.sqlite.layout import resolve_state_dir


def test_a_state_dir_may_be_relative_or_in_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert resolve_state_dir("state") == Path.cwd() / "state"
    assert resolve_state_dir("~/state") == Path.home() / "state"


def test_what_can_be_no_path_is_refused():
    with pytest.raises(TurnfoldError, match="stateDir"):
        resolve_state_dir("a\0b")
