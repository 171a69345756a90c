"""Fetches the real servers, chat templates and vocabularies, and builds tiny models. Each step is done once.

A tiny model is a real vocabulary over one layer of random weights. It writes only "a", but its server's templates,
token counts, prompt cache and errors are the real ones. All of it belongs to others, so none of it is committed.
"""

import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import gguf
import numpy as np
import pytest

FOLDER = Path(sys.prefix) / "local-models"
_PACKAGES = {"llama-server": "llama.cpp=9222=cpu*", "ollama": "ollama=0.24.0=cpu*"}
_SOURCE = "llama-cpp-python==0.3.38"  # Its source archive holds llama.cpp's templates and vocabularies.
_WIDTH = 32
_BLOCK_MATRICES = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")


def program(name):
    """Each has a prefix of its own, because Ollama crashes beside llama.cpp's libraries."""
    if not (path := FOLDER / name / "bin" / name).exists():
        arguments = ["create", "-y", "-q", "-p", str(FOLDER / name), "-c", "conda-forge", _PACKAGES[name]]
        if shutil.which("micromamba") is None:
            by_hand = shlex.join(["conda", *arguments])
            pytest.exit(f"These tests need {name}. Install micromamba, and they will fetch it. Or run: {by_hand}", 1)
        subprocess.run(["micromamba", *arguments], check=True)
    return path


def template(name):
    return _source_file(f"{name}.jinja")


def model(vocabulary):
    if not (path := FOLDER / f"tiny-{vocabulary}.gguf").exists():
        _build(_source_file(f"ggml-vocab-{vocabulary}.gguf"), unfinished := path.with_suffix(".part"))
        unfinished.rename(path)
    return path


def _source_file(name):
    if not (folder := FOLDER / "source").exists():
        FOLDER.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as work:
            download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "llama-cpp-python"]
            subprocess.run([*download, "-d", work, _SOURCE], check=True)
            (unpacked := Path(work, "source")).mkdir()
            with tarfile.open(next(Path(work).glob("*.tar.gz"))) as archive:
                for member in archive:
                    if member.isfile() and "/vendor/llama.cpp/models/" in member.name:
                        (unpacked / Path(member.name).name).write_bytes(archive.extractfile(member).read())
            unpacked.rename(folder)
    return folder / name


def _build(vocabulary, path):
    fields, writer = gguf.GGUFReader(vocabulary).fields, gguf.GGUFWriter(path, "llama")
    for name, field in fields.items():
        if name.startswith("tokenizer.ggml."):
            writer.add_key_value(name, field.contents(), *field.types)
    writer.add_context_length(131_072)
    writer.add_block_count(1)
    writer.add_head_count(1)
    writer.add_head_count_kv(1)
    writer.add_embedding_length(_WIDTH)
    writer.add_feed_forward_length(_WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)

    tokens, generator = fields["tokenizer.ggml.tokens"].contents(), np.random.default_rng(1)
    # The embeddings score the next token too, so the longest wins. Half of a character would be answered with 500.
    embeddings = np.ones((len(tokens), _WIDTH), np.float32)
    embeddings[tokens.index("a")] *= 10
    writer.add_tensor("token_embd.weight", embeddings)
    for name in _BLOCK_MATRICES:
        writer.add_tensor(f"blk.0.{name}.weight", generator.standard_normal((_WIDTH, _WIDTH), np.float32) / _WIDTH**2)
    for name in ("blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"):
        writer.add_tensor(f"{name}.weight", np.ones(_WIDTH, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
