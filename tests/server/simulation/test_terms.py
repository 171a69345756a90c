import pytest

from turnfold_server.log_tools.simulation.recording import terms_in


def of_kind(wanted, text):
    return {term for kind, term in terms_in(text) if kind == wanted}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Plain English words, However Long. Really", set()),
        ("parse_order(orderId, sha256sum)", {"parse_order", "orderId", "sha256sum"}),
        ("a_b fooB 123456789 0xdeadbeef", set()),
        ("see src/order-list.ts.", {"order-list.ts"}),
        ("shop.order_total.roundedDown", {"order_total", "roundedDown"}),
        ("--with-max_depth", {"max_depth"}),
        ("関数parse_orderを直す", {"parse_order"}),
    ],
)
def test_names(text, names):
    assert of_kind("name", text) == names


@pytest.mark.parametrize("margin", ["", "    ", "  12→  ", "12\t", "12: ", "12|", "12    ", "+  ", "-"])
def test_a_line_is_the_same_behind_any_margin(margin):
    assert of_kind("line", f"short\r\n{margin}return total + shipping  \r\n") == {"return total + shipping"}


def test_a_number_that_opens_a_sentence_is_no_margin():
    assert of_kind("line", "12 tests failed in the shop") == {"12 tests failed in the shop"}
