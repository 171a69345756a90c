"""Prints the demo's conversation as `openai-chat` messages: `python -m samples > conversation.json`."""

import json
import sys

from samples import story, write

json.dump(write("openai-chat", story(seed=7, steps=240)), sys.stdout)
