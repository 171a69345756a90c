import hashlib
import random
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from unittest.mock import Mock

import pytest
import tiktoken
import tiktoken.load
from tiktoken_ext import openai_public

from tests.engine.counting.texts import hard_texts
from turnfold_protocol.errors import ErrorCode, TurnfoldError
from turnfold_server import tokenizers
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.tokenizers import open_counter
from turnfold_server.vocabularies import DEFINITIONS, NAMES, URL, install


@pytest.fixture(autouse=True)
def download(monkeypatch, tmp_path):
    """Stands in for the network, on a machine with nothing installed."""
    monkeypatch.setenv("TURNFOLD_TOKENIZER_DIR", str(tmp_path / "own"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(tiktoken.load, "read_file", fetch := Mock(side_effect=OSError("no route")))
    return fetch


@pytest.fixture
def o200k(vocabularies):
    return vocabularies / "o200k_base.tiktoken"


def refusal(choice):
    with pytest.raises(TurnfoldError, match=r"initializationOptions\.tokenizer") as caught:
        open_counter(choice)
    assert caught.value.code == ErrorCode.INVALID_PARAMS
    return caught.value.message


def test_nothing_is_downloaded_unasked(download):
    assert open_counter("auto") == open_counter("estimate") == ESTIMATE
    assert "turnfold tokenizer install" in refusal("o200k_base")
    download.assert_not_called()


def test_tiktoken_is_not_imported_where_nothing_is_installed():
    program = "import sys, turnfold_server.tokenizers as t; t.open_counter('auto'); print('tiktoken' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "False"


def test_the_vocabulary_is_loaded_once_at_the_first_count(o200k, monkeypatch):
    monkeypatch.setattr(tokenizers, "_encoding", cache(tokenizers._encoding.__wrapped__))  # as in a new process
    monkeypatch.setattr(tiktoken, "Encoding", encoding := Mock(wraps=tiktoken.Encoding))
    counter = open_counter(str(o200k))
    encoding.assert_not_called()
    assert [counter.count(""), counter.count("hello world")] == [0, 2]
    encoding.assert_called_once()


def test_a_wrong_path_is_refused(vocabularies, tmp_path):
    assert "the hash of neither" in refusal(str(vocabularies / "p50k_base.tiktoken"))
    for choice in ["o200k", "", "a\0b", str(tmp_path)]:
        assert "there is no file" in refusal(choice)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_is_known_by_its_hash(name, vocabularies, tmp_path):
    source = shutil.copy(vocabularies / f"{name}.tiktoken", tmp_path / "unnamed")
    assert open_counter(str(source)).name == name
    installed = install(source=source)
    assert list((tmp_path / "own").iterdir()) == [installed]
    counter = open_counter(name)
    assert (counter.name, counter.exact) == (name, True)
    assert open_counter("auto").name == {"o200k_base": name, "cl100k_base": "estimate"}[name]


def test_a_damaged_installation_is_none(o200k):
    install(source=o200k).write_bytes(b"damaged")
    assert open_counter("auto") == ESTIMATE
    assert "not installed" in refusal("o200k_base")


def test_what_tiktoken_has_cached_is_installed(o200k, download):
    download.side_effect = [o200k.read_bytes()]
    openai_public.o200k_base()
    assert open_counter("auto").name == "o200k_base"


def test_install_by_download(o200k, download):
    download.side_effect = [o200k.read_bytes()]
    assert install().read_bytes() == o200k.read_bytes()


@pytest.mark.parametrize(("answer", "cause"), [(OSError("no route"), "no route"), (b"<html>", "Hash mismatch")])
def test_a_failed_download_installs_nothing(answer, cause, download, tmp_path):
    download.side_effect = [answer]
    with pytest.raises(TurnfoldError, match=f"{cause}.*--from FILE"):
        install()
    assert not (tmp_path / "own").exists()


def test_install_says_what_is_wrong(vocabularies, o200k, tmp_path):
    with pytest.raises(TurnfoldError, match="Unknown vocabulary"):
        install("gpt2")
    with pytest.raises(TurnfoldError, match="the hash of neither"):
        install(source=vocabularies / "p50k_base.tiktoken")
    (tmp_path / "own").touch()
    with pytest.raises(TurnfoldError, match="Cannot write"):
        install(source=o200k)


@pytest.mark.parametrize("name", NAMES)
def test_pieces_count_as_the_whole_does(name, vocabularies, download, monkeypatch):
    path = vocabularies / f"{name}.tiktoken"
    download.side_effect = [path.read_bytes()]
    whole = tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[name]())
    counter = open_counter(str(path))
    monkeypatch.setattr(tokenizers, "_PIECE", 300)
    texts = hard_texts()
    words = ["it", "'s", "'LL", " ", "   ", "\n", "\r\n", "/", "};", "1234", "²", "½", "é", "e\u0301", "_", "文", "。"]
    for text in [
        "".join(random.Random(1).choices([*words, "<|endoftext|>", "\ud83d"], k=50_000)),
        *(texts[kind] for kind in ["English", "Chinese", "Japanese", "Thai", "Hindi", "decimals", "minified JSON"]),
    ]:
        assert counter.count(text) == len(whole.encode_ordinary(text))


def test_endless_runs(o200k):
    count = open_counter(str(o200k)).count
    for character in " a":
        assert count(character * 2_000_000) == pytest.approx(1000 * count(character * 2000), rel=0.1)


@pytest.mark.parametrize("name", NAMES)
def test_the_address_hash_and_pattern_are_tiktokens(name, monkeypatch, download):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", load := Mock())
    stated = openai_public.ENCODING_CONSTRUCTORS[name]()
    load.assert_called_once_with(URL.format(name), expected_hash=DEFINITIONS[name].sha256)
    assert stated["pat_str"] == DEFINITIONS[name].pattern
    download.assert_not_called()


def test_auto_takes_no_vocabulary_from_the_shared_temporary_folder(download, o200k, tmp_path, monkeypatch):
    cache = tmp_path / "data-gym-cache"
    cache.mkdir()
    (cache / hashlib.sha1(URL.format("o200k_base").encode()).hexdigest()).write_bytes(o200k.read_bytes())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    monkeypatch.delenv("DATA_GYM_CACHE_DIR", raising=False)
    assert open_counter("auto").name == "estimate"
    monkeypatch.setenv("DATA_GYM_CACHE_DIR", str(cache))
    assert open_counter("auto").name == "o200k_base"
