"""What every released version stored can be used in PostgreSQL: its own tables, a state folder, or an export."""

import base64

import psycopg
import pytest

from tests.resilience.chats import PICTURE
from tests.stored.make import unpack
from tests.stored.test_stored import EXPORT_VERSIONS, VERSIONS, Opens
from turnfold_server.cli import main
from turnfold_server.stores.postgres.schema import MIGRATIONS


class TestTables(Opens):
    @pytest.fixture(params=range(1, len(MIGRATIONS) + 1))
    def cases(self, request, tmp_path, url):
        cases = unpack(f"postgres-{request.param}", tmp_path)
        with psycopg.connect(url) as db:
            db.execute((tmp_path / "schema.sql").read_bytes())
            for path in sorted((tmp_path / "tables").iterdir()):
                with db.cursor().copy(f"COPY {path.name.partition('-')[2]} FROM STDIN") as rows:
                    rows.write(path.read_bytes())
        return cases


class TestFolder(Opens):
    @pytest.fixture(params=VERSIONS)
    def cases(self, request, tmp_path, url):
        cases, file = unpack(f"version-{request.param}", tmp_path / "unpacked"), str(tmp_path / "moved.jsonl")
        assert main(["export", "--state-dir", str(tmp_path / "unpacked/state"), "-o", file]) == 0
        assert main(["import", file, "--store", url]) == 0
        return cases

    def test_an_attachment_that_was_a_file_is_in_the_archive(self, cases, sql):
        query = (
            "SELECT text FROM turnfold_originals JOIN turnfold_conversations ON id = conversation WHERE key = 'fork'"
        )
        assert (b"data:image/png;base64," + base64.b64encode(PICTURE.data),) in sql(query)


class TestExport(Opens):
    @pytest.fixture(params=EXPORT_VERSIONS)
    def cases(self, request, tmp_path, url):
        cases = unpack(f"version-{request.param}", tmp_path / "unpacked")
        assert main(["import", str(tmp_path / "unpacked/export.jsonl"), "--store", url]) == 0
        return cases
