"""What every adapter must show."""

import json
from itertools import pairwise

from tests.adapters.provider import ANSWER, READS, WINDOW, read_file
from turnfold import InProcessTransport


class Watch:
    """The options of an adapter under test, and what it reported."""

    def __init__(self, client, **more):
        self.views, self.warnings = [], []
        listeners = {"on_view": self.views.append, "on_warning": self.warnings.append}
        self.options = {"client": client, "context_limit": WINDOW} | listeners | more

    def check_late(self, provider, answer):
        """The server came after the first request. The task needs the tools, and their instructions."""
        first, last = (json.dumps(provider.requests[at]).count("search_context") for at in (0, -1))
        assert (answer, provider.faults, len(self.warnings)) == (ANSWER, [], 1) and (first, last > 2) == (0, True)
        system = provider.requests[-1].get("instructions") or provider.requests[-1]["messages"][:2]
        assert "search_context" in json.dumps(system)

    def check_task(self, provider, answer, stored_results):
        """`stored_results` are the texts of the tools' results in the framework's own history."""
        views, files = self.views, [read_file(f"{number}.log") for number in range(READS)]
        assert (answer, self.warnings, provider.faults, provider.refusals) == (ANSWER, [], [], 1)
        assert [notice for view in views for notice in view.warnings] == []
        assert stored_results[:READS] == files and len(stored_results) == READS + 2
        assert len("".join(files)) / 4 > 2 * WINDOW
        assert [view.plan.reason for view in views if view.plan].count("overflow") == 1

        between_plans = 0
        for (before, after), view in zip(pairwise(provider.histories), views[1:], strict=True):
            if view.outcome != "planned":
                assert after[: len(before)] == before
                between_plans += 1
        assert between_plans > len(views) / 3  # so that the check above is not an empty one

        # The provider counts in its own way, so only its usage can have brought the two counts together.
        assert abs(views[-1].tokens.after / provider.sizes[-1] - 1) < 0.1
        first = json.dumps(provider.requests[0])
        assert first.count("search_context") >= 2 and "Be brief." in first
        assert views[0].tokens.after > 200  # the instructions and tools are counted


class LateServer:
    """A transport that has no server until the provider has had its first request."""

    def __init__(self, provider):
        self.provider = provider

    def open(self):
        if not self.provider.requests:
            raise FileNotFoundError("not installed yet")
        return InProcessTransport().open()


def hints_in(traffic):
    """By name, what the server was told of each tool in the first request."""
    tools = next(each.params["tools"] for each in traffic if each.method == "compact/process")
    return {tool["name"]: tool["annotations"] for tool in tools if "annotations" in tool}


def keys_in(traffic):
    return list(dict.fromkeys(each.params["sessionKey"] for each in traffic if each.method == "compact/process"))


def check_apart(provider, answers, warnings):
    """Two conversations ran at once. Each was pruned, and the other's search did not find the code."""
    assert (answers, warnings) == ([ANSWER, "I do not know."], [])
    for script in (provider, provider.other):
        assert (script.faults, script.refusals) == ([], 1)
    assert "aardvark\\n" not in json.dumps(provider.other.requests)


def check_held(provider, watch, setting):
    assert provider.requests and watch.views == [] and len(watch.warnings) == 1 and f"`{setting}`" in watch.warnings[0]


def check_unpruned(provider, warnings):
    assert len(warnings) == 1 and "not pruning" in warnings[0]
    assert "search_context" not in json.dumps(provider.requests[0])
    assert json.dumps(provider.histories[-1]).count("worker 139 ") == provider.reads
