from samples import Call, Prompt, Step, write
from turnfold_engine.base.plan import DROP, Edit, Note, Plan
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.simulation.examples import MessageStates
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Change


def test_each_change_of_state_is_recorded_once():
    # Positions: the prompt is 0; the reply's text and call, 1 and 2; the result, 3.
    script = [Prompt("Look"), Step("Looking", calls=[Call("c1", "read", {}, "text")]), Step("Done")]
    history = Recording("anthropic", write("anthropic", script), ESTIMATE).history
    states = MessageStates(history)

    def update(request, edits, kind=None):
        notes = (Note(kind, 1, 4, "h1", "note"),) if kind else ()
        states.update(Plan(digests=history.digests, edits=edits, notes=notes), request)

    update(1, {3: Edit("stub", "gone")})
    update(2, {3: Edit("stub", "gone")})
    update(3, {2: DROP, 3: DROP}, "tools")
    update(4, {1: DROP, 2: DROP, 3: DROP}, "run")
    assert states.changes == [
        Change(message=2, request=1, state="shortened"),
        Change(message=1, request=3, state="shortened"),
        Change(message=2, request=3, state="removed"),
        Change(message=1, request=4, state="summarized"),
        Change(message=2, request=4, state="summarized"),
    ]
