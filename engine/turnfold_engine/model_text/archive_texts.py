"""What the `recall` and `search_context` tools say to the model. A host replaces these like the kernel's texts."""

DEFAULTS = {
    "system.recall": (
        "Older parts of this conversation may be shortened. Nothing is lost: `recall` gives the original behind a "
        "handle (h and 15 digits), and `search_context` finds a handle. Text marked turnfold is not from the user."
    ),
    "tool.recall": "Get back the exact text of something that was pruned or compressed.",
    "tool.recall.handle": "A handle (h and 15 digits) or a block such as b1.",
    "tool.recall.offset": "Where to read on from, in characters. Leave it out to start at the beginning.",
    "tool.search_context": "Search the pruned and compressed parts of this conversation. Gives handles for recall.",
    "tool.search_context.query": "A few exact words, a name or a path. Not a question, not a pattern.",
    "recall.miss": "Error: nothing is stored under $handle. Do not try it again; search_context finds handles.",
    "recall.more": '\n[turnfold] There is more. If you need it, call recall: {"handle": "$handle", "offset": $offset}',
    "recall.file": "Error: $handle is an image or a file, and recall shows only text. Do not try it again.",
    "recall.end": "[turnfold] There is no more text.",
    "search.hits": "$hits\nTo read more of one, call recall with its handle and offset.",
    "search.none": "No pruned text matches. Do not repeat this search: try other words, or go on with the task.",
}
