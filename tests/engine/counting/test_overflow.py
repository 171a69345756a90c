import pytest

from turnfold_engine.metering.overflow import Overflow, parse_overflow
from turnfold_protocol.compact import Refusal


def parsed(message, status=400, **more):
    return parse_overflow(Refusal(message=message, status=status, **more))


@pytest.mark.parametrize(
    ("message", "limit", "share"),
    [
        ("prompt is too long: 250,000 tokens > 200,000 maximum", 200_000, 0.8),
        ("The input token count (200) exceeds the maximum number of tokens allowed (100).", 100, 0.5),
        ("This model's maximum context length is 100 tokens. However, you requested 400", 100, 0.25),
        ("input and max_tokens exceed the context limit: 9000 + 1000 > 8000", 8000, 0.8),
        ("The input has 5000 tokens, but the model supports up to 4000 (request 1766740000)", 4000, 0.8),
        ("A prompt of 5000 tokens is too large for a model with 4000 maximum length", 4000, 0.8),
        ('{"type":"exceed_context_size_error","n_prompt_tokens":5000,"n_ctx":4000}', 4000, 0.8),
        ("The prompt has 5,000 tokens, but the context size is 4,000 tokens", 4000, 0.8),
        ("The prompt is 5000 tokens; the limit is 4000.", 4000, 0.8),
        ("You sent 5000 tokens, and the model can only take 4000", 4000, 0.8),
        ("`inputs` must have less than 4000 tokens. Given: 5000", 4000, 0.8),
        ("Cannot shorten a prompt with n_keep (5000) >= n_ctx (4000)", 4000, 0.8),
        ("The prompt exceeds the token budget: 5000 > 4000", 4000, 0.8),
        ("prompt is too long: 5000 tokens > 4000 maximum. Retried twice, timeout=600", 4000, 0.8),
        ("Error 400 from model-4096: the conversation (10000 tokens) is over the limit of 8000", 8000, 0.8),
    ],
)
def test_sizes_are_read_however_they_are_worded(message, limit, share):
    assert parsed(message)[:3] == ("tokens", limit, share)


@pytest.mark.parametrize(
    ("message", "reply"),
    [
        ("prompt is too long: 9000 tokens > 8192 maximum", 0),
        ("input length and `max_tokens` exceed context limit: 9000 + 3000 > 8192", 3000),
        ("maximum context length is 8192. You requested 12000 (9000 in the messages, 3000 in the completion)", 3000),
        ("maximum context length is 8192. You requested 3000 output tokens and 9000 of input, 12000 in all", 3000),
    ],
)
def test_the_prompt_is_told_from_the_reply(message, reply):
    assert (parsed(message).prompt, parsed(message).reply) == (9000, reply)


@pytest.mark.parametrize(("number", "limit"), [(8192, 8192), (400, None)])
def test_a_number_that_stands_alone_is_a_limit_only_if_it_could_be_a_window(number, limit):
    assert parsed(f"The prompt exceeds the context window ({number})") == Overflow("tokens", limit)


@pytest.mark.parametrize(
    "message",
    [
        "context_length_exceeded",
        "Input is too long.",
        "The prompt overflows the context window",
        "too many tokens",
        "Your messages do not fit in the context",
        "the prompt exceeded the max context length by 100 tokens",
        "Please shorten the input: its length is out of range",
        "输入长度超过上限",
        "入力トークン数が上限を超えています",
        "The context is full",
        "The conversation has reached its maximum length",
        "max_tokens must be at least 1, got -35.",
        '{"code": "context_length_exceeded", "headers": {"x-ratelimit-limit-requests": "500"}}',
    ],
)
def test_an_overflow_with_no_sizes_is_taken_to_be_a_tenth_too_large(message):
    assert parsed(message) == Overflow("tokens", None, 0.9)


@pytest.mark.parametrize(
    ("message", "status", "unit", "limit"),
    [
        ("Request Entity Too Large", 413, "bytes", None),
        ("<html>nginx</html>", 413, "bytes", None),
        ("<html><title>413 Payload Too Large</title></html>", 413, "bytes", None),
        ("413 status code (no body)", None, "bytes", None),
        ("The total image size of 60MB exceeds the limit of 50MB", 400, "bytes", 50_000_000),
        ("Only 10 images are allowed in a request", 400, "images", 10),
        ("Image count 31 exceeds limit 30", 400, "images", 30),
        ("A maximum of 100 PDF pages may be sent", 400, "images", None),
        ("The request body is larger than 32 MB", 400, "bytes", 32_000_000),
        ("payload of 3000000 bytes exceeds 2000000 bytes", 400, "bytes", 2_000_000),
        ("too many bytes of text: 950 > 900", 400, "bytes", 900),
        ("Too many images: 120 images > 100", 400, "images", 100),
        ("At most 8 image(s) may be provided", 400, "images", 8),
        ("an image's dimensions exceed the size allowed in many-image requests: 2000 pixels", 400, "images", 20),
    ],
)
def test_limits_on_bytes_and_images_are_told_apart(message, status, unit, limit):
    assert parsed(message, status) == Overflow(unit, limit)


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("Request too large on tokens per min: reduce the length of the messages", 400),
        ("prompt is too long", 429),
        ("invalid api key", 401),
        ("stop: a maximum of 4 stop sequences, each of length 1 or more", 400),
        ("Input token budget exceeded for this API key", 400),
        ("The prompt would exceed your team's token budget", 400),
        ("Rate limit reached: input too long for your tier's tokens per minute", 400),
        ("messages: only 1 system message is allowed in the context", 400),
        ("prompts of fewer than 1024 tokens cannot be cached", 400),
        ("Invalid 'messages[3].tool_calls[0].function.name': string too long. Expected a maximum length of 64", 400),
        ("Daily token limit exceeded", 400),
        ("Your API token exceeded its spending limit", 403),
        ("prompt_cache_key: string too long. Expected a maximum length of 64", 400),
        ("max_tokens: Input should be less than or equal to 8192", 400),
        ("messages.413: unknown role", 400),
        ("context deadline exceeded", 500),
        ("max_tokens is too large: 90000. This model allows at most 8192 completion tokens", 400),
        ("Invalid 'input[3].call_id': string too long. Expected a maximum length of 64", 400),
        ("Invalid 'tools': array too long. Expected a maximum length of 128", 400),
        ("messages.0.content.1: image exceeds 5 MB maximum", 400),
        ("messages: roles must alternate", 400),
        ("messages.3: a text block has length 0", 400),
    ],
)
def test_other_errors_are_no_overflow(message, status):
    assert parsed(message, status) is None


def test_a_host_that_knows_is_believed():
    assert parsed("(no body)", is_overflow=True) == Overflow("tokens")
