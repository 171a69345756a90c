"""A report as one HTML page that loads nothing else."""

import base64
import hashlib
from importlib.resources import files
from pathlib import PurePath

import jinja2
import msgspec

from turnfold_server.cli.terminal import counted
from turnfold_server.log_tools.simulation import wording
from turnfold_server.log_tools.simulation.page.charts import charts_of
from turnfold_server.log_tools.simulation.results import Report
from turnfold_server.log_tools.simulation.scorer import JUDGED_FROM


def render_page(report: Report) -> str:
    """A log's text is escaped by the template, or travels as JSON and is shown through `textContent`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters.update(
        number="{:,}".format,
        counted=counted,
        missed=wording.missed,
        money=wording.money,
        change=wording.change,
        label=wording.run_label,
        base_name=lambda file: PurePath(file).name,  # pages get shared, and a full path may name a user
    )
    style, script = (files(__name__).joinpath(name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    return environment.get_template("page.html").render(
        report=report,
        setup=report.setup,
        conditions=wording.conditions(report.setup),
        baseline=wording.baseline(report.logs),
        chosen=report.recommendation.preset,
        judged_from=min(report.setup.room, JUDGED_FROM),
        basis=wording.basis,
        charts_of=charts_of,
        plain=msgspec.to_builtins,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
