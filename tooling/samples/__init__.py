"""Made-up conversations with a coding agent, in every format, for the demo, the tests and the benchmarks.

script = story(seed=1, steps=200)
for history in requests("anthropic", script):
    ...
"""

from samples.screenshots import screenshot
from samples.script import Call, Entry, Image, Prompt, Step, System
from samples.stories import STANDING_RULE, story
from samples.writers import FORMAT_NAMES, requests, write

__all__ = [
    "FORMAT_NAMES",
    "STANDING_RULE",
    "Call",
    "Entry",
    "Image",
    "Prompt",
    "Step",
    "System",
    "requests",
    "screenshot",
    "story",
    "write",
]
