"""A mini-swe-agent trajectory: messages with the agent's notes in them, and a last one that no model sees."""

from dataclasses import replace

from turnfold_server.log_tools.logs.log import Log, detect_format, times_from, usage_from
from turnfold_server.log_tools.logs.records import Record


def recognises(records: list[Record]) -> bool:
    return len(records) == 1 and str(records[0].get("trajectory_format")).startswith("mini-swe-agent")


def read(records: list[Record], format_name: str | None) -> Log:
    (trajectory,) = records
    found = [record for record in trajectory.child("messages").elements() if record.get("role") != "exit"]
    sent = [
        replace(record, value={key: value for key, value in record.as_shape(dict).items() if key != "extra"})
        for record in found
    ]
    extras = [record.child("extra") for record in found]
    usages = (extra.child("response").child("usage") for extra in extras)
    counts = (
        (at, usage.tokens("prompt_tokens"), usage.child("prompt_tokens_details").tokens("cached_tokens"))
        for at, usage in enumerate(usages)
    )
    format_name = format_name or detect_format(sent)
    return Log(
        "mini-swe-agent trajectory",
        format_name,
        [record.as_message(format_name) for record in sent],
        model=trajectory.child("info").child("config").child("model").text("model_name"),
        billed=usage_from(counts),
        times=times_from(extra.time("timestamp") for extra in extras),
    )
