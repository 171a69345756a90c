from samples import Call, Prompt, Step, write
from turnfold_engine.base.plan import DROP, Edit, Note, Plan
from turnfold_engine.history.counting.estimate import ESTIMATE
from turnfold_server.log_tools.simulation.message_states import Fates
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Change


def test_each_change_of_fate_is_recorded_once():
    # Positions: the prompt is 0; the reply's text and call, 1 and 2; the result, 3.
    script = [Prompt("Look"), Step("Looking", calls=[Call("c1", "read", {}, "text")]), Step("Done")]
    history = Recording("anthropic", write("anthropic", script), ESTIMATE).history
    fates = Fates(history)

    def follow(request, edits, kind=None):
        notes = (Note(kind, 1, 4, "h1", "note"),) if kind else ()
        fates.follow(Plan(digests=history.digests, edits=edits, notes=notes), request)

    follow(1, {3: Edit("stub", "gone")})
    follow(2, {3: Edit("stub", "gone")})
    follow(3, {2: DROP, 3: DROP}, "tools")
    follow(4, {1: DROP, 2: DROP, 3: DROP}, "run")
    assert fates.changes == [
        Change(message=2, request=1, fate="shortened"),
        Change(message=1, request=3, fate="shortened"),
        Change(message=2, request=3, fate="removed"),
        Change(message=1, request=4, fate="summarized"),
        Change(message=2, request=4, fate="summarized"),
    ]
