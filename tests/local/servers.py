"""The real llama.cpp and Ollama on loopback, each with an empty environment, a new home and its offline switch."""

import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx

from tests.gateway.support import wait_until
from tests.local import kit
from tests.local.relay import HTTP

WINDOW = 8192
# The name of a template, and the vocabulary that it is run with. Only Qwen's and Gemma's are their own.
MODELS = {
    "mistral": ("mistralai-Ministral-3-14B-Reasoning-2512", "qwen35"),
    "qwen": ("Qwen3.5-4B", "qwen35"),
    "gemma": ("google-gemma-4-31B-it", "gemma-4"),
    "gpt-oss": ("openai-gpt-oss-120b", "qwen35"),
}
_OLLAMA_TEMPLATE = (
    "{{ range .Tools }}{{ . }}\n{{ end }}{{ range .Messages }}[{{ .Role }}] {{ .Content }}"
    '{{ range .ToolCalls }}<call>{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}</call>'
    "{{ end }}\n{{ end }}[assistant] "
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def llama_server(home, family, window, *flags, port=None):
    template, vocabulary = MODELS[family]
    port = port or free_port()
    command = [kit.program("llama-server"), "--offline", "--no-ui", "--host", "127.0.0.1", "--port", port]
    command += ["-m", kit.model(vocabulary), "--chat-template-file", kit.template(template), "-c", window]
    command += ["-t", 1, "-np", 1, "--cache-ram", 0, "--fit", "off", "--no-warmup", *flags]
    command += ["-fa", "off", "-ctk", "f32", "-ctv", "f32", "-ub", 64]  # The quickest for a model of this shape.
    if family == "gpt-oss":  # Its prompts are written as usual, but a reply that names no channel would be an error.
        command.append("--skip-chat-parsing")
    with _serving(command, {}, home, port, "/health") as url:
        yield url


@contextmanager
def ollama(home, windows):
    """It has a model for each name in `windows`."""
    program, port = kit.program("ollama"), free_port()
    settings = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_DEBUG": "1"}
    with _serving([program, "serve"], settings, home, port, "/api/version") as url:
        for name, window in windows.items():
            lines = [f"FROM {kit.model('qwen35')}", "PARAMETER num_thread 1", f'TEMPLATE """{_OLLAMA_TEMPLATE}"""']
            (home / "Modelfile").write_text("\n".join([*lines, f"PARAMETER num_ctx {window}"]))
            environment = settings | {"HOME": str(home)}
            subprocess.run([program, "create", name], cwd=home, env=environment, check=True, capture_output=True)
        yield url


@contextmanager
def _serving(command, settings, home, port, ready_path):
    """What the server prints is in `server.log` in its home."""

    def is_ready():
        assert process.poll() is None, (home / "server.log").read_text()[-2000:]
        with suppress(httpx.TransportError):
            return HTTP.get(url + ready_path).is_success
        return False

    url, environment = f"http://127.0.0.1:{port}", settings | {"HOME": str(home)}
    with (
        (home / "server.log").open("w") as log,
        subprocess.Popen(list(map(str, command)), env=environment, cwd=home, stdout=log, stderr=log) as process,
    ):
        try:
            wait_until(is_ready)
            yield url
        finally:
            process.terminate()
