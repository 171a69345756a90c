from tests.server.stores.test_contract import Contract


class TestPostgres(Contract):
    """Its `url` comes from `conftest.py`."""
