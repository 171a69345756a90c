"""Valid histories with the providers' newer blocks give valid views that fit."""

import json
import re
from base64 import b64encode

import pytest

from tests.engine.formats import examples as ex
from tests.engine.formats.examples import says, text
from tests.hosting import text_of, warning_codes
from tests.provider_types import assert_provider_accepts
from turnfold_engine.formats import FORMATS
from turnfold_engine.history.message import Reader
from turnfold_server.estimator.estimate import ESTIMATE

LIMIT = 8000
ASK, MORE = ({"role": "user", "content": words} for words in ("Fix the build", "Go on"))
CIPHERTEXT = "QUJD" * 2500
either_way = pytest.mark.parametrize("bypass", [False, True])


def words(seed, count=400):
    return " ".join(f"word{seed}" if n % 20 == 0 else "build" for n in range(count))


def step(n, result=None, **fields):
    return [
        says("assistant", ex.tool_use(f"t{n}", **fields)),
        says("user", ex.tool_result(f"t{n}", result or words(n))),
    ]


def repeated(make, count=40):
    return [message for n in range(count) for message in make(n)]


def blocks(messages):
    return [block for message in messages if isinstance(message.get("content"), list) for block in message["content"]]


def valid_view(host, name, history, **params):
    result = host.process(name, history, LIMIT, **params)
    assert result["fits"]
    assert "history-damaged" not in warning_codes(result)
    assert list(FORMATS[name].check(result["messages"])) == []
    return result["messages"]


def tokens(host, name, history):
    return host.process(name, history, 10**6)["tokens"]["before"]


def test_a_running_call_stays_until_its_result_comes(host):
    history = [ASK, says("assistant", ex.tool_use("job")), says("user", ex.tool_result("job", status="running"))]
    history += repeated(step)
    assert '"job"' in text_of(valid_view(host, "anthropic", history))
    history += [step("w")[0], says("user", ex.tool_result("tw"), ex.tool_result("job", status="completed"))]
    valid_view(host, "anthropic", history)


def anthropic_job(n):
    start = [says("assistant", ex.tool_use(f"j{n}")), says("user", ex.tool_result(f"j{n}", status="running"))]
    return [*start, step(n)[0], says("user", ex.tool_result(f"t{n}"), ex.tool_result(f"j{n}", words(n)))]


def openai_job(n):
    other = [ex.function_call(f"t{n}"), ex.function_output(f"t{n}")]
    return [ex.function_call(f"j{n}") | {"async": True}, *other, ex.function_output(f"j{n}", words(n))]


def interrupted_call(n):
    return [ex.function_call(f"t{n}"), {"role": "developer", "content": "Ok"}, ex.function_output(f"t{n}", words(n))]


def program_round(n):
    """The reply that ends one program starts the next."""
    ended = {"type": "code_execution_tool_result", "tool_use_id": f"s{n - 1}", "content": {"stdout": words(n)}}
    caller = {"type": "code_execution_20260120", "tool_id": f"s{n}"}
    started = [ex.tool_use(f"s{n}", type="server_tool_use"), ex.tool_use(f"a{n}", caller=caller)]
    first = says("assistant", *([ended] if n else []), *started)
    return [first, says("user", ex.tool_result(f"a{n}")), *step(n, caller=caller)]


def reminded_step(n):
    return [*step(n), {"role": "system", "clear_at": "next_user_message", "content": words(n, 100)}]


def searched_tool(n):
    return [*step(f"s{n}", [{"type": "tool_reference", "tool_name": f"tool{n}"}]), *step(n, name=f"tool{n}")]


TIED_RUNS = [
    ("anthropic", anthropic_job),
    ("anthropic", program_round),
    ("anthropic", reminded_step),
    ("anthropic", searched_tool),
    ("openai-responses", openai_job),
    ("openai-responses", interrupted_call),
]


@either_way
@pytest.mark.parametrize(("name", "make"), TIED_RUNS)
def test_tied_steps_leave_together_so_a_long_run_of_them_fits(host, name, make, bypass):
    view = valid_view(host, name, [ASK, *repeated(make, 150)], bypassSummaries=bypass)
    assert not any(f'"{kind}0"' in text_of(view) for kind in "jst")
    assert "unknown" not in text_of(view)


@pytest.mark.parametrize(("name", "make"), TIED_RUNS)
def test_tied_steps_stay_valid_as_the_history_grows_and_is_rewound(host, name, make):
    history = [ASK, *repeated(make, 30)]
    ends = [end for end in range(1, len(history)) if not list(FORMATS[name].check(history[:end]))]
    for end in [*ends[::3], *ends[::-7]]:
        valid_view(host, name, history[:end])


def test_a_late_result_that_is_pinned_or_edited_brings_its_call_back(host):
    history = [ASK, *repeated(anthropic_job, 60)]
    assert '"j0"' not in text_of(valid_view(host, "anthropic", history))
    assert '"j0"' in text_of(valid_view(host, "anthropic", history, pins=[4]))
    history[8] = says("user", ex.tool_result("t1"), ex.tool_result("j1", "Corrected"))
    valid_view(host, "anthropic", history, pins=[4])


PROGRAM = {"type": "program", "id": "prog_1", "call_id": "p", "code": "query()", "fingerprint": "f"}
ROWS = json.dumps(list(range(20_000)))
CODE_CALLER = {"anthropic": {"caller": {"type": "code_execution_20260120", "toolId": "s"}}}
RESULTS_FOR_CODE = {
    "anthropic": [*program_round(0)[:1], says("user", ex.tool_result("a0", ROWS))],
    "openai-responses": [
        PROGRAM,
        ex.function_call("a", caller={"type": "program", "caller_id": "p"}),
        ex.function_output("a", ROWS),
    ],
    "ai-sdk": [
        says("assistant", ex.sdk_call("s", providerExecuted=True), ex.sdk_call("a", providerOptions=CODE_CALLER)),
        says("tool", ex.sdk_result("a", "text", ROWS)),
    ],
}


@pytest.mark.parametrize("name", RESULTS_FOR_CODE)
def test_a_result_for_running_code_is_neither_counted_nor_cut(host, name):
    history = [ASK, *RESULTS_FOR_CODE[name]]
    assert valid_view(host, name, history, force=True) == history


def test_a_result_whose_shape_is_fixed_or_unknown_is_never_rewritten(host):
    shapes = [[{"type": "browser_state", "tabs": [{"title": words(0)}]}], [{"type": "hologram", "seen": words(0)}]]
    view = valid_view(host, "anthropic", [ASK, *repeated(lambda n: step(n, shapes[n % 2]))])
    results = [block["content"] for block in blocks(view) if block["type"] == "tool_result"]
    assert results
    assert all(content in shapes for content in results)


def test_a_tool_in_use_keeps_its_definition(host):
    found = step("s", [{"type": "tool_reference", "tool_name": "read"}])
    assert found[1] in valid_view(host, "anthropic", [ASK, *found, *repeated(step)])
    tools = [{"type": "namespace", "name": "files", "tools": [{"type": "function", "name": "read"}]}]
    found = [{"type": "tool_search_call", "arguments": {}}, {"type": "tool_search_output", "tools": tools}]
    work = repeated(lambda n: [ex.function_call(f"t{n}"), ex.function_output(f"t{n}", words(n))])
    assert found[1] in valid_view(host, "openai-responses", [ASK, *found, *work], sessionKey="other")


def test_an_unknown_block_keeps_what_it_refers_to(host):
    receipt = says("user", {"type": "receipt", "tool_use_id": "t0"}, text("Go on"))
    view = valid_view(host, "anthropic", [ASK, *step("0"), receipt, *repeated(step, 200)[2:]])
    assert '"id": "t0"' in text_of(view)


def test_another_agents_message_stays(host):
    task = {"type": "agent_message", "id": "amsg_1", "content": [{"encrypted_content": "QUJD"}]}
    work = repeated(lambda n: [ex.function_call(f"t{n}"), ex.function_output(f"t{n}", words(n))])
    assert task in valid_view(host, "openai-responses", [ASK, task, *work])


def hosted_answer(name, n):
    match name:
        case "anthropic":
            call = ex.tool_use(f"s{n}", type="mcp_tool_use", server_name="wiki")
            return [
                MORE,
                says("assistant", call, ex.tool_result(f"s{n}", words(n), type="mcp_tool_result"), text("So")),
            ]
        case "openai-responses":
            item = ex.function_call("", type="mcp_call", id=f"s{n}", server_label="wiki", output=words(n))
            return [MORE, item, {"role": "assistant", "content": "So"}]
        case "gemini":
            ran = [{"executableCode": {"code": "go()"}}, {"codeExecutionResult": {"output": words(n)}}, {"text": "So"}]
            return [ex.content("user", {"text": "Go on"}), ex.content("model", *ran)]
    ran = [ex.sdk_call(f"s{n}", providerExecuted=True), ex.sdk_result(f"s{n}", "json", [words(n)]), text("So")]
    return [MORE, says("assistant", *ran)]


@pytest.mark.parametrize("name", ["anthropic", "openai-responses", "gemini", "ai-sdk"])
def test_the_providers_own_tools_leave_without_a_summary(host, name):
    view = valid_view(host, name, repeated(lambda n: hosted_answer(name, n))[:-1], bypassSummaries=True)
    assert text_of(view).count('"So"') >= 39
    assert_provider_accepts(name, [view])


def search_by_anthropic(n, library):
    page = {"type": "web_search_result", "url": f"kb://{n}", "encrypted_content": CIPHERTEXT[:3000]}
    found = {"type": "web_search_tool_result", "tool_use_id": f"srvtoolu_{n}", "content": [page]}
    if library == "LangChain":
        cited = text("So", citations=[{"type": "web_search_result_location", "url": f"kb://{n}"}])
        return says("assistant", ex.tool_use(f"srvtoolu_{n}", type="server_tool_use"), found, cited)
    calls, fields = [ex.chat_call(f"srvtoolu_{n}")], {"web_search_results": [found]}
    if library == "older LiteLLM":
        return ex.chat_calls(*calls, content="So", provider_specific_fields=fields)
    return {"role": "assistant", "content": "So", "provider_specific_fields": fields | {"server_tool_calls": calls}}


@pytest.mark.parametrize("library", ["LangChain", "older LiteLLM"])
def test_anthropics_own_tools_are_counted_and_leave_in_openai_chat_too(host, library):
    history = repeated(lambda n: [MORE, search_by_anthropic(n, library)])[:-1]
    assert tokens(host, "openai-chat", history) > 2 * LIMIT
    view = text_of(valid_view(host, "openai-chat", history, bypassSummaries=True))
    searches = view.count('"id": "srvtoolu_')
    assert 0 < searches == view.count('"tool_use_id": "srvtoolu_') < 39 == view.count('"So"')
    assert view.count("web_search_result_location") == (searches if library == "LangChain" else 0)


def test_searches_that_litellm_keeps_beside_a_text_are_counted_and_leave_with_it(host):
    history = repeated(lambda n: [MORE, search_by_anthropic(n, "LiteLLM")])[:-1]
    assert tokens(host, "openai-chat", history) > 2 * LIMIT
    view = valid_view(host, "openai-chat", history)
    replies = [message for message in view if message["role"] == "assistant"]
    assert 0 < len(replies) < 39 and all(reply in history for reply in replies)
    assert "kb://0" in host.recall(re.search(r"recall (h\d+)", text_of(view))[1])


@pytest.mark.parametrize("library", ["LiteLLM", "older LiteLLM"])
def test_fields_beside_a_text_change_no_digest_so_that_stored_plans_still_match(library):
    found = search_by_anthropic(0, library) | {"images": [{"url": "data:image/png;base64,QUJD"}]}
    system = {"role": "system", "content": "Be brief"}
    pairs = [
        ("openai-chat", found, {key: found[key] for key in ("role", "content", "tool_calls") if key in found}),
        ("openai-chat", found | {"content": None, "tool_calls": None}, {"role": "assistant", "content": None}),
        ("pi", system | {"toolsAdded": [{"name": "read"}]}, system),
    ]
    for name, *messages in pairs:
        full, bare = (Reader(FORMATS[name], ESTIMATE, "claude").read(b"", message) for message in messages)
        assert (full.digest, len(full.parts)) == (bare.digest, len(bare.parts))
        assert sum(full.tokens) > sum(bare.tokens)


def test_a_compaction_that_litellm_keeps_stays(host):
    fields = {"compaction_blocks": [{"type": "compaction", "content": "So far"}]}
    history = [ASK, *chat_step("first", provider_specific_fields=fields), *repeated(chat_step, 200)]
    assert fields in [message.get("provider_specific_fields") for message in valid_view(host, "openai-chat", history)]


@pytest.mark.parametrize("name", ["ai-sdk", "pi"])
def test_a_system_message_that_changes_the_tools_stays_even_if_its_text_is_repeated(host, name):
    def make(n):
        system, tools = {"role": "system", "content": words(0, 100)}, [{"name": f"added_{n}"}]
        if name == "pi":
            return [
                says("assistant", ex.pi_call(f"t{n}")),
                ex.pi_result(f"t{n}", text(words(n))),
                system | {"toolsAdded": tools},
            ]
        return [*sdk_step(n), system | {"providerOptions": {"anthropic": {"toolChanges": tools}}}]

    assert text_of(valid_view(host, name, [ASK, *repeated(make, 20)])).count("added_") == 20


@pytest.mark.parametrize("provider", ["openai", "copilot"])
def test_an_item_id_goes_with_its_reasoning_under_any_providers_name(host, provider):
    def make(n):
        thought = text(words(n), type="reasoning", providerOptions={provider: {"itemId": f"rs_{n}"}})
        return sdk_step(n, thought, providerOptions={provider: {"itemId": f"fc_{n}"}})

    view = text_of(valid_view(host, "ai-sdk", [ASK, *repeated(make, 10)], stages=["reasoning"]))
    assert 0 < view.count("rs_") == view.count("fc_") < 10


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "ai-sdk",
            says("assistant", text("x", type="reasoning", providerOptions={"c": {"reasoningOpaque": CIPHERTEXT}})),
        ),
        (
            "openai-chat",
            says("assistant", text("So")) | {"extra_content": {"google": {"thought_signature": CIPHERTEXT}}},
        ),
        ("openai-chat", says("assistant", text("So")) | {"images": [{"url": f"data:image/png;base64,{CIPHERTEXT}"}]}),
        ("pi", says("assistant", text("So", textSignature=CIPHERTEXT))),
        ("pi", {"role": "system", "content": "", "sections": {"rules": words(0, 1000)}}),
    ],
)
def test_what_the_model_reads_from_beside_a_text_is_counted(host, name, message):
    assert tokens(host, name, [ASK, message]) > 700


@pytest.mark.parametrize("role", ["tool", ""])
def test_gemini_takes_each_role_that_its_sdk_gives_a_response(host, role):
    def make(n):
        answer = ex.gemini_result(f"t{n}", response={"output": words(n)})
        return [ex.content("model", ex.gemini_call(f"t{n}")), ex.content(role, answer)]

    assert valid_view(host, "gemini", [ex.content("user", {"text": "Go"}), *repeated(make)])[-1]["role"] == role


def test_markers_inside_documents_count_toward_the_limit(host):
    source = {"type": "content", "content": [text("x", cache_control={"type": "ephemeral"})]}
    history = [says("user", *[{"type": "document", "source": source}] * 5)]
    assert "history-damaged" in warning_codes(host.process("anthropic", history, LIMIT))


def test_citations_follow_their_sources_from_plan_to_plan(host):
    history, view = [], []
    for n in range(30):
        found = {"type": "search_result", "source": f"kb://{n}", "title": "", "content": [text(words(n))]}
        view = valid_view(host, "anthropic", history := [*history, MORE, *step(n, [found])])
        sources = [block["source"] for block in blocks(blocks(view)) if block["type"] == "search_result"]
        for citation in (each for block in blocks(view) for each in block.get("citations", ())):
            assert sources[citation["search_result_index"]] == citation["source"]
        cited = {"type": "search_result_location", "search_result_index": len(sources) - 1, "source": f"kb://{n}"}
        history.append(says("assistant", text("So", citations=[cited])))
    assert 1 < len(sources) < 30
    assert "citations" in text_of(view)


COMPACTIONS = [
    text("So far", providerOptions={"anthropic": {"type": "compaction"}}),
    {"type": "custom", "kind": "openai.compaction", "providerOptions": {"openai": {"encryptedContent": "QUJD"}}},
]


def sdk_step(n, *first, **fields):
    return [
        says("assistant", *first, ex.sdk_call(f"t{n}", **fields)),
        says("tool", ex.sdk_result(f"t{n}", "text", words(n))),
    ]


@pytest.mark.parametrize("part", COMPACTIONS)
def test_a_compaction_part_stays(host, part):
    assert part in blocks(valid_view(host, "ai-sdk", [ASK, *sdk_step("first", part), *repeated(sdk_step)]))


def chat_step(n, **fields):
    return [ex.chat_calls(ex.chat_call(f"t{n}"), **fields), ex.chat_result(f"t{n}", words(n))]


SIGNED = {"type": "thinking", "thinking": words(0, 50), "signature": "SIGNED"}
OPENROUTER = {"openrouter": {"reasoning_details": [{"type": "reasoning.text", "signature": "SIGNED"}]}}
BOUND_STEPS = [
    ("openai-chat", lambda n: chat_step(n, thinking_blocks=[SIGNED])),
    ("openai-chat", lambda n: chat_step(n, reasoning="x", provider_specific_fields={"thinking_blocks": [SIGNED]})),
    ("openai-chat", lambda n: chat_step(n, content=[SIGNED, text("So")])),
    ("ai-sdk", lambda n: sdk_step(n, text("x", type="reasoning"), providerOptions=OPENROUTER)),
]


@pytest.mark.parametrize(("name", "make"), BOUND_STEPS)
def test_bound_thinking_goes_from_wherever_a_library_keeps_it(host, name, make):
    view = valid_view(host, name, [ASK, *repeated(make)], model="claude-opus-5-5")
    assert "SIGNED" not in text_of(view[2:])  # the first reply may precede every edit


def test_a_plan_that_was_made_blind_to_a_part_is_not_replayed_over_it(host):
    """The first release read past `thinking_blocks`, so its plans are those of a history without them."""
    valid_view(host, "openai-chat", [ASK, *repeated(chat_step)], model="claude-opus-5-5")
    history = [ASK, *repeated(lambda n: chat_step(n, thinking_blocks=[SIGNED]))]
    assert "SIGNED" not in text_of(valid_view(host, "openai-chat", history, model="claude-opus-5-5")[2:])


def test_geminis_signature_stays_with_its_calls_through_openrouter(host):
    details = [{"text": words(0)}, {"type": "reasoning.encrypted", "data": "c2ln", "format": "google-gemini-v1"}]
    view = valid_view(host, "openai-chat", [ASK, *repeated(lambda n: chat_step(n, reasoning_details=details))])
    assert all("reasoning_details" in message for message in view if message.get("tool_calls"))


def test_a_pi_step_loses_openais_ids_with_its_reasoning(host):
    def make(n):
        said = text("So", textSignature=json.dumps({"v": 1, "id": f"msg_{n}", "phase": "commentary"}))
        reply = says("assistant", ex.THINKING, said, ex.pi_call(f"t{n}|fc_{n}"))
        return [reply, ex.pi_result(f"t{n}|fc_{n}", text(words(n)))]

    view = valid_view(host, "pi", [ASK, *repeated(make)], bypassSummaries=True, reasoning={"bound": True})
    shown = text_of(view[3:])  # the first reply may precede every edit
    assert '"t39"' in shown
    assert "commentary" in shown
    assert not any(word in shown for word in ("fc_", "msg_"))


BREAKPOINT = {"mode": "explicit"}
SDK_MARKERS = [
    {"openai": {"promptCacheBreakpoint": BREAKPOINT}},
    {"bedrock": {"cachePoint": {"type": "default"}}, "openrouter": {"cache_control": ex.MARKER}},
]


@pytest.mark.parametrize("options", SDK_MARKERS)
def test_a_marker_moves_in_its_own_spelling(host, options):
    history = [ASK, *repeated(sdk_step)]
    history[2]["content"][0]["output"]["providerOptions"] = options
    assert text_of(valid_view(host, "ai-sdk", history)).count(json.dumps(options)) == 1


@pytest.mark.parametrize("marked", [0, 39])
def test_openais_breakpoint_outlives_its_result(host, marked):
    def make(n):
        output = text(words(n, 9000 if n == marked else 400), type="input_text")
        marker = {"prompt_cache_breakpoint": BREAKPOINT} if n == marked else {}
        return [ex.function_call(f"t{n}"), ex.function_output(f"t{n}", [output | marker])]

    view = valid_view(host, "openai-responses", [ASK, *repeated(make)])
    assert text_of(view).count("prompt_cache_breakpoint") == 1
    assert_provider_accepts("openai-responses", [view])


TEXT_FILE = {"type": "base64", "media_type": "text/plain", "data": b64encode(words(0, 1900).encode()).decode()}
HIDDEN_COSTS = [
    ("anthropic", says("assistant", ex.THINKING | {"signature": CIPHERTEXT})),
    ("anthropic", says("assistant", {"type": "redacted_thinking", "data": CIPHERTEXT})),
    ("anthropic", says("assistant", ex.tool_result("s", [{"encrypted_content": CIPHERTEXT}], type="new_tool_result"))),
    ("anthropic", says("assistant", ex.tool_result("s", {"source": TEXT_FILE}, type="web_fetch_tool_result"))),
    ("openai-chat", ex.chat_calls(reasoning_details=[{"type": "reasoning.encrypted", "data": CIPHERTEXT}])),
    ("openai-responses", {"type": "compaction", "encrypted_content": CIPHERTEXT}),
    ("gemini", ex.content("model", ex.gemini_call("a", thoughtSignature=CIPHERTEXT))),
    ("ai-sdk", says("assistant", text("", type="reasoning", providerOptions={"anthropic": {"signature": CIPHERTEXT}}))),
    ("pi", says("assistant", {"type": "thinking", "thinking": "", "thinkingSignature": CIPHERTEXT})),
]


@pytest.mark.parametrize(("name", "message"), HIDDEN_COSTS)
def test_ciphertext_and_nested_files_are_counted(host, name, message):
    assert 1900 < tokens(host, name, [message]) < 2600


UNSEEN = [
    ("anthropic", [ASK, reminded_step(0)[-1] | {"content": words(0)}, says("assistant", text("So")), MORE]),
    ("ai-sdk", [{"role": "user", "content": words(0)}, says("assistant", COMPACTIONS[0]), MORE]),
    ("pi", [ASK, says("assistant", text(words(0)), stopReason="aborted"), MORE]),
    ("opencode", [ex.opencode("assistant", text(words(0)), error={"name": "APIError"})]),
]


@pytest.mark.parametrize(("name", "history"), UNSEEN)
def test_what_the_model_does_not_see_is_not_counted(host, name, history):
    assert tokens(host, name, history) < 50
