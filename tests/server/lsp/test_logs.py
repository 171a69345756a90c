from tests.raw_server import RawServer
from tests.server.lsp.fake_service import COMMAND
from turnfold_server.logs import logger_for

KEY = "ghp_" + "Zq81xT" * 6


def test_a_logger_masks_its_message_and_its_arguments(caplog):
    logger_for("turnfold_server.example").error("cannot use %s: 100%%", f"postgresql://me:hunter22@db/{KEY}")
    assert caplog.messages == ["cannot use postgresql://me:[masked]@db/[masked]: 100%"]


def test_what_a_host_sends_by_mistake_is_masked_in_both_logs():
    with RawServer(COMMAND) as server:
        server.initialize().send(method=KEY)
        server.request("$/ping")
        server.write(f"Content-Length: {KEY}\r\n\r\n".encode())
        assert server.exit_code() == 1
        assert "[masked]" in str(server.asides) and KEY[:12] not in server.stderr() + str(server.asides)
