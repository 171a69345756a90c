"""What all the adapters share, with no framework."""

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from tests.clients.histories import building, plain_framework, talking
from turnfold import Client, Recovery, otel
from turnfold.adapters import pruner


def request_of(history, key="chat", **more):
    return pruner.Request(key, history, None, None, None, 20_000, **more)


def pruner_of(client, **options):
    told = []
    return pruner.Pruner(plain_framework(), {"client": client, "on_warning": told.append, **options}), told


def test_a_long_chat_fits_unless_summaries_are_bypassed(client):
    usual, bypassing = pruner_of(client)[0], pruner_of(client, bypass_summaries=True)[0]
    assert usual.prepare(request_of(talking(), "usual")).view.fits
    assert not bypassing.prepare(request_of(talking(), "bypassing")).view.fits


def test_with_the_server_lost_each_request_is_reported_and_gets_the_last_view_if_it_continues_it(options):
    unpruned = []
    with Client(in_process=True, **options) as client:
        adapter, told = pruner_of(client, on_unpruned=unpruned.append)
        last = adapter.prepare(request_of(building(20))).messages
    marked, edited = building(22), building(22)
    marked[40]["cache_control"], edited[0]["content"] = {}, "Fix the tests"
    sent = [adapter.prepare(request_of(history)).messages for history in (marked, edited, building(2))]
    adapter.prepare(request_of(marked, held_by="conversation"))

    assert last != building(20) and sent == [last[:-1] + marked[40:], edited, building(2)]
    assert [(each.session_key, each.reason, each.sent) for each in unpruned] == [
        ("chat", "unavailable", "last-view"),
        *[("chat", "unavailable", "history")] * 2,
        ("chat", "held-by-provider", "history"),
    ]
    assert "closed" in unpruned[0].message and len(told) == 2


@pytest.mark.parametrize(
    ("before", "warnings"),
    [(request_of(building(20)), 1), (request_of(talking()), 0), (request_of(building(1), summary="first"), 0)],
    ids=["the view was small", "the view did not fit", "the summary is not new"],
)
def test_a_frameworks_needless_summary_is_told_once(before, warnings, client, request):
    adapter, told = pruner_of(client, bypass_summaries=True)
    adapter.prepare(before._replace(key=request.node.name))
    for summary in ["first", "second"][: 1 + warnings]:
        adapter.prepare(request_of(building(1), request.node.name, summary=summary))
    assert sum(each.endswith("was small. Stop it.") for each in told) == warnings


def test_opentelemetry_gets_calls_savings_failures_and_unpruned_requests_but_no_text(options, traffic, request):
    exporter, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    with Client(max_restarts=0, **options) as client:
        adapter, _ = pruner_of(client)
        request.addfinalizer(otel.instrument(tracer_provider=tracers, meter_provider=MeterProvider([reader])))
        with tracers.get_tracer("host").start_as_current_span("agent"):
            tokens = adapter.prepare(request_of(building(20))).view.tokens
            traffic[-1].connection.process.kill()
            adapter.prepare(request_of(building(21)))

    served, failed, agent = exporter.get_finished_spans()
    assert (served.name, served.parent) == ("turnfold compact/process", agent.context)
    assert served.attributes == {
        "rpc.method": "compact/process",
        "gen_ai.conversation.id": "chat",
        "turnfold.outcome": "planned",
        "turnfold.plan.reason": "trigger",
        "turnfold.fits": True,
        "turnfold.tokens.before": tokens.before,
        "turnfold.tokens.after": tokens.after,
    }
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "unavailable")
    assert (failed.events, [event.attributes["turnfold.sent"] for event in agent.events]) == ((), ["last-view"])
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert {
        metric.name: [getattr(point, "count", None) or point.value for point in metric.data.data_points]
        for metric in metrics
    } == {
        "turnfold.call.duration": [1, 1],
        "turnfold.tokens.pruned": [tokens.before - tokens.after],
        "turnfold.requests.unpruned": [1],
        "turnfold.server.failures": [1],
    }


@pytest.mark.parametrize(("own", "shows_path"), [({}, False), ({"recovery": Recovery()}, True)])
def test_a_view_shows_no_path_on_the_server_unless_the_client_was_told_to(own, shows_path, options, tmp_path):
    with Client(in_process=True, **own, **options) as client:
        attempt = pruner_of(client)[0].prepare(request_of(building(20)))
    assert (attempt.view.outcome, tmp_path.name in str(attempt.messages)) == ("planned", shows_path)


def test_a_limit_on_a_requests_size_is_passed_on(client):
    view = pruner_of(client, max_request_tokens=9000)[0].prepare(request_of(building(6), "limited")).view
    assert view.tokens.before > 9000 > view.tokens.after
