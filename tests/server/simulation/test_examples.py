from samples import Call, Prompt, Step, write
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.simulation.examples import miss_examples, preview
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Miss
from turnfold_server.log_tools.simulation.scorer import RequestScore

NAMES = [f"name_number_{number}" for number in range(5)]
SCRIPT = [
    Prompt("Look\n\n  at " + "this " * 100),
    Step("Reading.", reasoning="Hmm", calls=[Call("c1", "read", {"path": "cart"}, " ".join(NAMES))]),
    Step(calls=[Call("c2", "bash", {"command": "ls"}, NAMES[4])]),
    Step(calls=[Call("c3", "bash", {"command": "pwd"}, NAMES[4])]),
    Step("Done"),
]
RECORDING = Recording("anthropic", write("anthropic", SCRIPT), ESTIMATE)


def test_a_preview_is_one_short_line():
    prompt, reply = map(preview, RECORDING.history.messages[:2])
    assert (prompt[:13], prompt[-1], len(prompt)) == ("Look at this ", "…", 160)
    assert reply == 'Reading. · read(path="cart")'


def test_examples_put_the_most_missed_first_and_take_few_from_one_request():
    missed = [[], [], NAMES, NAMES[4:]]
    scores = [RequestScore(0, frozenset(("name", name) for name in names)) for names in missed]
    assert miss_examples(RECORDING, scores) == [
        Miss("name", NAMES[4], times=2, first_request=2, message=4),
        Miss("name", NAMES[0], times=1, first_request=2, message=2),
    ]
