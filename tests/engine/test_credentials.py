import json
import random
import string

import pytest

from turnfold_engine.base.credentials import MARKER, mask

RANDOM = random.Random(1)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(RANDOM.choices(alphabet, k=length))


ISSUED = [
    "sk-" + "ant-api03-" + noise(90),
    "sk-" + "proj-" + noise(48),
    "sk_" + "live_" + noise(24),
    "gh" + "p_" + noise(36),
    "github_" + "pat_" + noise(22) + "_" + noise(59),
    "xox" + "b-1234567890-1234567890-" + noise(24),
    "AK" + "IA" + noise(16, string.ascii_uppercase),
    "AI" + "za" + noise(35),
    "hf_" + noise(34, string.ascii_letters),
    f"eyJ{noise(30)}.eyJ{noise(200)}.{noise(43)}",
]
PLACED = [
    ("DB_PASSWORD={}", "hunter"),
    ("export SERVICE_TOKEN='{}'", noise(24)),
    ("MAPS_KEY={}", noise(32, "0123456789abcdef")),
    ("aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
    ('{{"apiKey": "{}", "region": "eu"}}', noise(32)),
    ("{{'client_secret': '{}'}}", noise(20)),
    ('password = "{}"', "correct horse battery"),
    ("  password: {}", "s3cr3t!pw"),
    ("password: {}", "hunter2"),
    ("login --password {} --user ann", "tiger"),
    ("<password>{}</password>", noise(12)),
    ("Server=db;Password={};Database=shop", noise(12)),
    ("https://api.example/v1?access_token={}&page=2", noise(30)),
    ("postgresql://app:{}@db.example/shop", "p@ss-" + noise(8)),
    ("redis://:{}@cache:6379", noise(12)),
    ("curl -H 'Authorization: Bearer {}' localhost", noise(30)),
    ("Authorization: Basic {}", noise(22) + "=="),
    ("x-api-key: {}", noise(30)),
    ("curl -s -u ann:{} localhost", noise(10)),
    ("DB_PASSWORD={}\n", "p&ss;w(rd)9x"),
    ("SECRET_KEY={}\nDEBUG=1", "django-insecure-a8#k2(x)9!" + noise(20)),
    ("machine db.example\n  login ann\n  password {}", "tiger"),
    ("Cookie: sid={}", noise(24) + "; csrf=" + noise(12)),
    ("https://{}@o1.ingest.example/2", noise(32, "0123456789abcdef")),
    ("mysql -u root -p{} shop", noise(10)),
    ("//registry.example/:_authToken={}", noise(36)),
    ("SG.{}", f"{noise(22)}.{noise(43)}"),
    ("İstanbul 東京 SECRET={} ✓", noise(16)),
]


@pytest.mark.parametrize(("form", "secret"), [*PLACED, *(("found {}.", each) for each in ISSUED)])
def test_only_the_value_is_masked(form, secret):
    text, masked = (f"before\n{form.format(value)}\nafter" for value in (secret, MARKER))
    assert mask(text) == masked
    assert mask(masked) == masked
    assert mask(json.dumps(text)) == json.dumps(masked)


@pytest.mark.parametrize(
    "text",
    [
        "token = next_token()",
        "token = self.lexer.current_token",
        "password: str | None = None",
        "connect(password=password, api_key=settings.OPENAI_API_KEY)",
        'secret = os.environ["APP_SECRET"]',
        'PASSWORD="${DB_PASSWORD}" API_KEY=$OPENAI_API_KEY TOKEN=<your token>',
        "API_KEY=your-api-key-here",
        'if password == "abcdef":',
        '"password": "Enter your password"',
        "the password must be changed",
        "PQneedsPassword = pq.PQneedsPassword",
        "socks5://<username>:<password>@proxy-host",
        "PWD=/home/ann/project2",
        "--- PASS: TestKeepsLocaleToC (0.00s)",
        "max_tokens=128000, token: 123456789012345",
        f'"next_page_token": "{noise(30)}", "sessionKey": "{noise(30)}", "key": "{noise(30)}"',
        f"commit {noise(40, '0123456789abcdef')} toolu_{noise(24)} sha512-{noise(86)}==",
        "123e4567-e89b-12d3-a456-426614174000 task-management-and-planning-2024 sk-learn-is-a-library-for-python",
        "http://localhost:8080/a@b postgres://user:password@host/db git@host:owner/repo.git",
        'if line == "-----BEGIN PRIVATE KEY-----":\n    inside = True',
    ],
)
def test_code_ids_and_placeholders_survive(text):
    assert mask(text) is text


@pytest.mark.parametrize(
    "shown",
    [
        "\n".join,
        "\r\n".join,
        lambda lines: json.dumps({"pem": "\n".join(lines)}),
        lambda lines: "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1)),
        lambda lines: "\n".join(lines[:3]),
    ],
)
def test_a_private_key_is_masked_line_by_line(shown):
    body = [noise(64), noise(64), noise(64), noise(10) + "=="]
    first, last = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
    after = noise(64)
    assert mask(shown([first, *body, last, after])) == shown([first, *[MARKER] * 4, last, after])


def test_the_number_of_lines_never_changes():
    pieces = ["password", "TOKEN", "=", ": ", '"', "://a:", "@b", "Bearer ", noise(20), *"\n\r\x0c\x1c\x85\u2028 "]
    for _ in range(3000):
        text = "".join(RANDOM.choices(pieces, k=12))
        assert len(mask(text).splitlines()) == len(text.splitlines()), text
