import pytest

from samples import FORMAT_NAMES, story, write
from tests.hosting import text_of
from tests.provider_types import assert_provider_accepts
from tests.server.service.talk import SUMMARY_STAGES, Summariser, links_in
from turnfold_engine.formats import FORMATS

SCRIPT = story(4, 36, prompts_every=9, images=True)


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_views_with_links_and_summaries_are_valid(new_host, format_name):
    host, history, views = new_host(handlers=Summariser().handlers), write(format_name, SCRIPT), []
    for stages in (["attachments"], ["attachments", "old-tools"], ["attachments", *SUMMARY_STAGES], None):
        result = host.process(
            format_name, history, 24_000, sessionKey=str(stages), stages=stages, attachments={"key": "a"}, force=True
        )
        views.append(result["messages"])
        assert links_in(views[-1]) and not list(FORMATS[format_name].check(views[-1]))
    assert "WRITTEN" in text_of(views[2])
    assert_provider_accepts(format_name, views)
