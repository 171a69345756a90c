"""Retakes the README's picture of the `simulate` page. `make picture` runs it, and it needs Chromium on `PATH`."""

import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from examples.demo import FORMAT, SEED, STEPS, WINDOW
from samples import story, write

PICTURE = Path(__file__).parents[2] / "docs/images/simulate.png"
_SIZE = (1160, 1250)  # The picture ends below the chart of sizes.


def offline_flags(profile: Path) -> list[str]:
    """Chromium's flags for a headless run that makes no connection of its own."""
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", f"--user-data-dir={profile}"),
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium does not start as root without it.
    return flags


def write_page(folder: Path) -> Path:
    log, page = folder / "conversation.json", folder / "report.html"
    log.write_text(json.dumps(write(FORMAT, story(seed=SEED, steps=STEPS))), "utf-8")
    options = ["--limit", str(WINDOW), "--tokenizer", "estimate", "--html", str(page)]
    subprocess.run([sys.executable, "-m", "turnfold_server", "simulate", log, *options], check=True)
    return page


def take_screenshot(page: Path) -> Path:
    screenshot = page.with_suffix(".png")
    flags = [*offline_flags(profile=page.parent / "profile"), "--hide-scrollbars"]
    flags += [f"--window-size={_SIZE[0]},{_SIZE[1]}", f"--screenshot={screenshot}"]
    subprocess.run(["chromium", *flags, page.as_uri()], check=True, capture_output=True)
    return screenshot


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        PICTURE.write_bytes(take_screenshot(write_page(Path(folder))).read_bytes())
