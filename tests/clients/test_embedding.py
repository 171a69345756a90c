"""A program that embeds the service with its own stores, tokenizer, callbacks and stage, by public names alone."""

from dataclasses import replace
from uuid import uuid4

import anyio
import msgspec

from tests.clients.histories import building, summary, talking
from turnfold import Client, InProcessTransport
from turnfold_server.assembly import open_resources
from turnfold_server.service import (
    STAGES,
    UNSAVED,
    Conflict,
    Host,
    ProcessParams,
    Record,
    Resources,
    Saved,
    SearchParams,
    Service,
    Stage,
    StageContext,
    SummarizeResult,
    Tokenizer,
)


class MemoryRecords:
    def __init__(self):
        self.records, self.archive, self.summaries = {}, {}, {}

    def load(self, key, known=UNSAVED):
        if key not in self.records:
            return UNSAVED
        data, version = self.records[key]
        return Saved(msgspec.json.decode(data, type=Record), version)

    def commit(self, key, change):
        if change.record is not None:
            if self.load(key).version != change.expected:
                raise Conflict
            self.records[key] = msgspec.json.encode(change.record), uuid4().hex
        self.archive.setdefault(key, {}).update((each.handle, each) for each in change.originals)
        return self.load(key).version

    def originals(self, key, handles):
        return {handle: each for handle, each in self.archive.get(key, {}).items() if handle in handles}

    def search(self, key, terms, limit):
        return [each for each in self.archive[key].values() if any(term in each.text for term in terms)][:limit]

    def summary(self, key, job):
        return self.summaries.get((key, job))

    def save_summary(self, key, job, text):
        self.summaries[key, job] = text

    def close(self):
        pass


class MemoryFiles:
    def __init__(self):
        self.transcripts = {}

    def transcript_path(self, key):
        return f"memory:{key}"

    def attachment_path(self, key, info):
        return f"memory:{key}/{info.id}"

    def has_transcript(self, key):
        return key in self.transcripts

    def append_transcript(self, key, text):
        self.transcripts[key] = self.transcripts.get(key, "") + text


def params(history):
    messages = [msgspec.Raw(msgspec.json.encode(message)) for message in history]
    return ProcessParams(session_key="key", format="openai-chat", messages=messages, context_limit=12_000)


def test_a_service_runs_on_the_programs_own_stores_tokenizer_and_callbacks():
    async def summarize(job):
        return SummarizeResult(text=summary(job))

    words = Tokenizer("words", lambda text: len(text.split()), exact=True)
    records, files = MemoryRecords(), MemoryFiles()
    resources = Resources(records, files, words, Host(summarize=summarize))
    first = anyio.run(Service(resources).process, params(building(20)))
    service = Service(resources)
    again = anyio.run(service.process, params(building(20)))
    assert (first.outcome, again.outcome, again.messages) == ("planned", "replayed", first.messages)
    assert anyio.run(service.search, SearchParams(session_key="key", query="marker0x")).hits
    assert "marker0x" in files.transcripts["key"]
    summarised = anyio.run(service.process, params(talking()))
    assert any(b"Said by the summariser" in bytes(message) for message in summarised.messages)


def test_a_client_runs_a_service_with_the_programs_own_stage(options):
    def forget_first_step(context: StageContext):
        _, step = next(context.draft.steps(context.limits.tail))
        context.draft.drop(step.positions)

    def open_service(initialization, host):
        stages = {"forget": Stage("forget", forget_first_step, "prune"), **STAGES}
        return Service(replace(open_resources(initialization, host), stages=stages))

    with Client(transport=InProcessTransport(open_service), **options) as client:
        session = client.session("key", format="openai-chat", context_limit=20_000, stages=["forget"])
        view = session.process(building(7), force=True)
        assert ([stage.name for stage in view.plan.stages], view.origins[:2]) == (["forget"], [0, 3])
        assert session.search("marker0x").hits
