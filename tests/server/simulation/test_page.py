import json
import shutil
import subprocess
from html import escape
from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from docgen.picture import offline_flags
from samples import Call, Prompt, Step, story, write
from turnfold_server.estimator.estimate import ESTIMATE
from turnfold_server.log_tools.logs import Log
from turnfold_server.log_tools.simulation.examples import miss_examples
from turnfold_server.log_tools.simulation.page import render_page
from turnfold_server.log_tools.simulation.page.charts import charts_of
from turnfold_server.log_tools.simulation.recording import Recording
from turnfold_server.log_tools.simulation.results import Miss, Setup
from turnfold_server.log_tools.simulation.scorer import RequestScore
from turnfold_server.log_tools.simulation.simulator import open_simulator
from turnfold_server.log_tools.simulation.verdict import report_on

AWKWARD = """</script><!--<script><img src=x onerror="document.title=1">'&amp; {{ 7*7 }} {% raw %} ${x} 日本語"""
FILE = AWKWARD.replace("/", "")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.texts, self.data = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.cdata_elem is None:
            self.texts.append(text.strip())
        elif self.elements[-1][1].get("type") == "application/json":
            self.data.append(json.loads(text))

    def count(self, wanted):
        return sum(tag == wanted for tag, _ in self.elements)


@pytest.fixture(scope="module")
def report():
    """Two logs, with awkward text wherever the page quotes one."""
    messages = write("anthropic", [Prompt(AWKWARD), Step("Noted"), *story(seed=1, steps=60)[1:]])
    with open_simulator(Setup(8000, ("light", "max"), input_price=300)) as simulator:
        log = simulator.simulate(f"/home/someone/{FILE}", Log("list", "anthropic", messages, [AWKWARD], AWKWARD))
    log.runs["light"] = replace(log.runs["light"], misses=[Miss("line", AWKWARD, 1, 1, 0)])
    return report_on(simulator.setup, [log, log])


def test_log_text_stays_text(report):
    page = Page(render_page(report))
    assert (page.count("img"), page.count("script")) == (0, 3)
    assert page.texts.count(AWKWARD) == 2 * len(["model", "warning", "miss"])
    assert page.texts.count(FILE) == 2 * len(["heading", "row under light", "row under max"])
    assert [data["messages"][0]["preview"] for data in page.data] == [AWKWARD] * 2


def test_the_page_loads_nothing_and_names_no_folder(report):
    html = render_page(report)
    links = [value for _, each in Page(html).elements for name, value in each.items() if name in ("src", "href")]
    assert links == ["data:,"]
    assert "url(" not in html and "someone" not in html


def test_a_chart_puts_the_window_and_the_sizes_on_one_scale(report):
    log = report.logs[0]
    whole, close_up = charts_of(log, 8000)
    for chart in (whole, close_up):
        heights = [100 - float(point.split(",")[1]) for point in chart.lines["light"].split()]
        sizes = [8000 * height / (100 - chart.room) for height in heights]
        assert sizes == pytest.approx(log.runs["light"].sizes, abs=10)
    assert 0 < close_up.room < whole.room
    assert len(charts_of(log, 1_000_000)) == 1


def test_no_log_text(simulate, save, tmp_path):
    file = save(write("anthropic", [Prompt("A private matter"), Step("Noted"), *story(seed=1, steps=60)[1:]]))
    page = tmp_path / "page.html"
    for flags, is_quoted in (([], True), (["--no-log-text"], False)):
        status, out, _ = simulate(file, "--preset", "max", "--json", "--html", page, *flags)
        assert status == 0
        assert ("private" in out) == ("private" in page.read_text(encoding="utf-8")) == is_quoted
        assert bool(json.loads(out)["logs"][0]["runs"]["max"]["misses"]) == is_quoted


def test_no_credential_is_quoted(simulate, save, tmp_path):
    key, password, phrase = "ghp_" + "aB3dE6gH9" * 4, "tr0ub4dor_" + "Zq81xK", "c0rrect_" + "h0rse_77"
    printed = f"DB_PASSWORD={password}\nGITHUB_TOKEN={key}\nBUILD_ID=release_4471_final"
    opening = [
        Prompt(f"{'Look. ' * 24}{key}"),  # The preview ends inside the key.
        Step(calls=[Call("e1", "bash", {"command": "cat .env"}, f"{printed}\n{'filler ' * 3000}")]),
        Step(calls=[Call("e2", "login", {"password": phrase}, "done")]),
    ]
    reuse = [
        Step(calls=[Call(f"r{number}", "bash", {"command": f"{'true; ' * 40}use {word}"}, "done")])
        for number, word in enumerate([password, phrase, "release_4471_final"])
    ]
    file = save(write("anthropic", [*opening, *story(seed=1, steps=60)[1:], Prompt("Go on"), *reuse]))
    recording = Recording("anthropic", json.loads(file.read_bytes()), ESTIMATE)
    names = {("name", word) for word in (password, phrase, key, "release_4471_final")}
    scores = [RequestScore(0, frozenset())] * 5 + [RequestScore(0, frozenset(names))]
    assert [miss.text for miss in miss_examples(recording, scores)] == ["release_4471_final"]

    status, out, _ = simulate(file, "--preset", "max", "--json", "--html", tmp_path / "page.html")
    for written in (out, (tmp_path / "page.html").read_text("utf-8")):
        assert (status, "DB_PASSWORD=[masked]" in written) == (0, True)
        assert [secret for secret in (key[:12], password, phrase) if secret in written] == []


def test_a_log_with_one_request(simulate, save, tmp_path):
    file = save(write("anthropic", [Prompt("Hello"), Step("Hello to you")]))
    assert simulate(file, "--html", tmp_path / "page.html")[0] == 0
    assert "Nothing was pruned." in Page((tmp_path / "page.html").read_text(encoding="utf-8")).texts


needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")


def in_a_browser(html, folder):
    """The page as it is after its scripts have run."""
    (folder / "page.html").write_text(html, encoding="utf-8")
    flags = offline_flags(profile=folder / "profile")
    command = ["chromium", *flags, "--dump-dom", (folder / "page.html").as_uri()]
    return Page(subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout)


@needs_chromium
def test_no_column_of_figures_is_clipped_on_a_desktop(report, tmp_path):
    widths = range(850, 1301, 50)
    source = escape(render_page(report))
    frames = "".join(f'<iframe width="{width}" srcdoc="{source}"></iframe>' for width in widths)
    measure = """<script>onload = () => document.querySelectorAll("iframe").forEach((frame) => {
        const boxes = [...frame.contentDocument.querySelectorAll(".scroll:has(.figures)")];
        frame.dataset.clipped = Math.max(...boxes.map((box) => box.scrollWidth - box.clientWidth));
    })</script>"""
    page = in_a_browser(frames + measure, tmp_path)
    clipped = {int(each["width"]): each["data-clipped"] for tag, each in page.elements if tag == "iframe"}
    assert clipped == dict.fromkeys(widths, "0")


@needs_chromium
def test_in_a_browser(report, tmp_path):
    page = in_a_browser(render_page(report), tmp_path)
    log = report.logs[0]
    assert page.count("img") == 0 and "Turnfold simulation" in page.texts
    assert ("td", {"class": "text preview", "title": AWKWARD}) in page.elements
    assert {"Request 61 of 61", f"1–25 of {len(log.messages)}"} <= set(page.texts)
    drawn = [each["class"] for tag, each in page.elements if tag == "i" and "data-message" in each]
    fates = {change.message: change.state for change in log.runs[report.recommendation.preset].changes}
    sent = log.history_lengths[-1]
    assert drawn[:sent] == [f"cell {fates.get(index, 'kept')}" for index in range(sent)]
