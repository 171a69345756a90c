import pytest

from turnfold_server.cli import main
from turnfold_server.tokenizers import open_counter


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TURNFOLD_TOKENIZER_DIR", str(tmp_path / "own"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "own"


@pytest.mark.parametrize("named", [[], ["cl100k_base"]])
def test_a_file_installs_the_vocabulary_that_it_holds(named, vocabularies, folder, capsys):
    assert main(["tokenizer", "install", *named, "--from", str(vocabularies / "cl100k_base.tiktoken")]) == 0
    assert capsys.readouterr().out == f"Installed cl100k_base at {folder / 'cl100k_base.tiktoken'}\n"
    assert open_counter("cl100k_base").count("hello world") == 2


@pytest.mark.parametrize(
    ("file", "cause"),
    [("cl100k_base", "holds cl100k_base, not o200k_base"), ("p50k_base", "hash of neither"), ("gone", "no file")],
)
def test_any_other_file_installs_nothing(file, cause, vocabularies, folder, capsys):
    assert main(["tokenizer", "install", "o200k_base", "--from", str(vocabularies / f"{file}.tiktoken")]) == 1
    assert cause in capsys.readouterr().err
    assert not folder.exists()
