"""When a host gains a type of message or block, these tests fail until its format has classed it.

They read the TypeScript declarations of the hosts that `make test-hosts` installs, and it runs them.
"""

import re
from pathlib import Path

import pytest

from turnfold_engine.formats import opencode, pi

MODULES = Path(__file__).parents[2] / "clients/typescript/hosts/node_modules"
PI_FILES = {
    "pi": ["@earendil-works/pi-ai/dist/types.d.ts", "@earendil-works/pi-coding-agent/dist/core/messages.d.ts"],
    "Oh My Pi": [
        "@oh-my-pi/pi-ai/src/types.ts",
        "@oh-my-pi/pi-agent-core/src/compaction/messages.ts",
        "@oh-my-pi/pi-coding-agent/src/session/messages.ts",
    ],
}
OPENCODE_FILES = ["@opencode-ai/sdk/dist/v2/gen/types.gen.d.ts"]
TYPE_NAME = re.compile(r"\b[A-Z]\w+")


class Declarations:
    def __init__(self, files):
        text = "\n".join((MODULES / file).read_text() for file in files)
        self.text = re.sub(r"(?s:/\*.*?\*/)|//.*", "", text)
        found = re.findall(r"^export (?:interface|type) (\w+)(.*(?:\n[ \t}].*|\n$)*)", self.text, re.MULTILINE)
        self.bodies = dict(found)

    def variants(self, union, tag):
        """The declaration of each member of a union, by the value of its field `tag`. Each name must be declared."""
        found = {}
        for name in set(TYPE_NAME.findall(union)) - {"Array"}:
            body = self.bodies[name]
            if value := re.search(rf'^(?:\t|    ){tag}: "([\w-]+)";', body, re.MULTILINE):
                found[value[1]] = body
            else:
                found |= self.variants(body, tag)
        return found


@pytest.mark.parametrize("host", PI_FILES)
def test_every_role_and_block_of_pi_is_classed(host):
    declared = Declarations(PI_FILES[host])
    added = re.findall(r"interface CustomAgentMessages \{([^}]*)", declared.text)
    messages = declared.variants(" ".join(["Message", *added]), "role")
    opaque_roles = ("pythonExecution", "fileMention", "hookMessage")  # Oh My Pi's, read like an extension's own
    assert {"toolResult", "bashExecution"} <= messages.keys() <= {*pi.ROLES, *opaque_roles}
    contents = re.findall(r"^(?:\t|    )content: ([^;]*)", "".join(messages.values()), re.MULTILINE)
    assert {"image", "toolCall"} <= declared.variants(" ".join(contents), "type").keys() <= pi.Pi().block_classes.keys()


def test_every_role_part_and_tool_status_of_opencode_is_classed():
    declared = Declarations(OPENCODE_FILES)
    classed = {"text", "reasoning", "tool", "file", *opencode.UNSENT_TYPES, *opencode.SUBSTITUTE_TEXTS}
    assert declared.variants("Part", "type").keys() == classed
    assert declared.variants("Message", "role").keys() == opencode.ROLES.keys()
    assert declared.variants("ToolState", "status").keys() == set(opencode.STATUSES)
