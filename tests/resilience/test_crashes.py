"""Servers are killed at random moments. TURNFOLD_KILLS says how many, and TURNFOLD_SEED which moments."""

import os
import threading
from collections import Counter
from itertools import count
from pathlib import Path
from random import Random

from PIL import Image

from samples import FORMAT_NAMES, requests, story
from tests.hosting import LocalHost, text_of
from tests.resilience.chats import (
    assert_whole,
    chat,
    connect,
    contents,
    delete,
    handles_in,
    links_in,
    process,
    recall,
    summarize,
)
from turnfold import ServerUnavailableError
from turnfold_server.stores.sqlite.inventory import check_conversation
from turnfold_server.stores.sqlite.layout import conversation_folders

KILLS = int(os.environ.get("TURNFOLD_KILLS", "5"))
SEED = int(os.environ.get("TURNFOLD_SEED", "1"))


class Agent:
    """Remembers all that it has been told. It plans at nearly every step, so that most kills land in a plan."""

    def __init__(self, number, *, kernel):
        format_name = FORMAT_NAMES[number % len(FORMAT_NAMES)]
        self.key, self.kernel = f"agent-{number}-{kernel}", kernel
        self.histories = list(requests(format_name, story(number, 45, prompts_every=4, images=True)))[2::3]
        self.params = {"sessionKey": self.key, "format": format_name, "contextLimit": 16_000}
        self.params["attachments"] = {"key": "k", "keepRecentImages": 0}
        if kernel:
            self.params["kernel"] = {"minCompressRange": 500, "protectRecentTokens": 500, "protectRecentMessages": 2}
        self.views, self.handles, self.links, self.blocks = [], {}, set(), {}
        self.doing = None

    def step(self, server):
        history = self.histories[0]
        self.doing = "kernel turn" if self.kernel else "plan"
        method, more = ("kernel/processTurn", {}) if self.kernel else ("compact/process", {"force": True})
        result = server.request(method, self.params | more | {"messages": history})
        self.histories.pop(0)
        self.views.append((history, result["messages"]))
        self.handles = dict.fromkeys(handles_in(result)) | self.handles
        self.links |= links_in(result)
        if "plan" in result and result["plan"]["transcriptPath"] in text_of(result["messages"]):
            self.links.add(Path(result["plan"]["transcriptPath"]))
        if self.kernel and (ranges := result["nudge"]["ranges"]):
            self.doing = "compression"
            self.views.clear()  # a block changes the view of the same history, whether or not its answer arrives
            summary = f"Looked into part {len(history)} of the work, and found nothing that is needed later."
            wanted = {"startRef": ranges[0]["startRef"], "endRef": ranges[0]["endRef"], "summary": summary}
            done = server.request("kernel/applyCompression", {"sessionKey": self.key, "ranges": [wanted]})
            self.blocks |= dict.fromkeys(done["blockIds"])

    def check(self, server):
        for history, view in self.views[-1 if self.kernel else -4 :]:
            if view != history:
                asked = {"sessionKey": self.key, "format": self.params["format"], "messages": history}
                assert server.request("compact/replay", asked | {"allowRegrown": True}).get("messages") == view
        for handle, before in self.handles.items():
            self.handles[handle] = recall(server, self.key, handle)
            assert before in (None, self.handles[handle])
        for block, before in self.blocks.items():
            self.blocks[block] = server.request("kernel/decompress", {"sessionKey": self.key, "blockId": block})["text"]
            assert self.blocks[block]
            assert before in (None, self.blocks[block])
        for link in self.links:
            if link.suffix == ".md":
                assert link.read_text(encoding="utf-8")
            else:
                with Image.open(link) as image:
                    image.load()


def test_a_killed_server_loses_nothing_that_it_has_answered(tmp_path):
    random, numbers = Random(SEED), count(SEED)
    agents, finished, interrupted = {}, [], Counter()

    def next_agent():
        kernel = random.random() < 0.6
        if kernel not in agents or not agents[kernel].histories:
            finished.extend(filter(None, [agents.get(kernel)]))
            agents[kernel] = Agent(next(numbers), kernel=kernel)
        return agents[kernel]

    for _ in range(KILLS):
        with connect(tmp_path, summarize=summarize) as server:
            for agent in [*agents.values(), *finished[-1:]]:
                agent.check(server)
            for _ in range(random.randrange(1, 5)):
                next_agent().step(server)
            agent, killer = next_agent(), threading.Timer(random.uniform(0, 0.08), server.process.kill)
            killer.start()
            try:
                while True:
                    agent.step(server)
                    agent = next_agent()
            except ServerUnavailableError:
                killer.join()
                interrupted[agent.doing] += 1

    everyone = [*finished, *agents.values()]
    with connect(tmp_path) as server:
        for agent in everyone:
            agent.check(server)
    for folder in conversation_folders(tmp_path):
        check_conversation(folder)
    seen = {name: sum(len(getattr(agent, name)) for agent in everyone) for name in ("handles", "links", "blocks")}
    print(f"{KILLS} kills, during {dict(interrupted)}; {len(everyone)} conversations; checked {seen}")
    assert all(seen.values())


def test_a_kill_between_any_two_steps_on_disk_leaves_a_store_that_works(tmp_path, monkeypatch):
    """Random kills seldom land in a first write, a fork or a deletion. A copy of the folder is what a kill leaves."""
    state_dir, history, moments = tmp_path / "state", chat("wombat", image=True), []
    state_dir.mkdir()

    def copying_first(step):
        def run(*args):
            if (state := contents(state_dir)) not in moments:
                moments.append(state)
            return step(*args)

        return run

    with LocalHost(state_dir) as host, monkeypatch.context() as patch:
        for name in ("fsync", "rename", "replace", "truncate", "unlink"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        view = process(host, "parent", history)["messages"]
        process(host, "fork", history, forkOf="parent")
        assert delete(host, "parent") and delete(host, "fork")
    assert len(moments) > 15

    for state in moments:
        for path, content in state.items():
            (state_dir / path).parent.mkdir(parents=True, exist_ok=True)
            (state_dir / path).write_bytes(content)
        with LocalHost(state_dir) as host:
            for key in ("parent", "fork"):
                result = process(host, key, history, forkOf="parent")
                assert text_of(result["messages"]).replace("transcript2", "transcript") == text_of(view)
                assert_whole(host, key, result, "wombat")
            assert delete(host, "parent") and delete(host, "fork")
        assert not list(state_dir.iterdir())
