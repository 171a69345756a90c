import anyio
import pytest

from tests.clients.histories import building
from turnfold import AsyncClient, Client, TurnfoldError

KEYS = ["user-4", "user-4/helper", "user-42", "visitor"]


def test_conversations_are_listed_and_deleted_here_and_in_the_store(options):
    def left():
        stored = [each.session_key for each in client.list().sessions]
        assert stored == [key for key, session in sessions.items() if session.last_view(building(20))]
        return stored

    with Client(in_process=True, **options) as client:
        sessions = {key: client.session(key, format="openai-chat", context_limit=20_000) for key in KEYS}
        for session in sessions.values():
            session.process(building(20))
        page = client.list("user-", limit=2)
        assert [each.session_key for each in page.sessions + client.list("user-", after=page.next).sessions] == KEYS[:3]
        with pytest.raises(TurnfoldError, match="prefix"):
            client.delete_prefix("")
        assert left() == KEYS
        client.session("user-4", format="openai-chat", context_limit=1).delete()
        assert left() == ["user-42", "visitor"]
        assert client.delete_prefix("user-").deleted == ["user-42"]
        assert left() == ["visitor"]


def test_an_async_client_lists_and_deletes(options):
    async def main():
        async with AsyncClient(in_process=True, **options) as client:
            await client.session("user-1", format="openai-chat", context_limit=20_000).process(building(20))
            return [len((await client.list()).sessions), (await client.delete_prefix("user")).deleted]

    assert anyio.run(main) == [1, ["user-1"]]
