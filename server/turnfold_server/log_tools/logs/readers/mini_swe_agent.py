"""A mini-swe-agent trajectory: messages with the agent's notes in them, and a last one that no model sees."""

from dataclasses import replace

from turnfold_server.log_tools.logs.log import Log, detect_format
from turnfold_server.log_tools.logs.records import Record


def recognises(records: list[Record]) -> bool:
    return len(records) == 1 and str(records[0].get("trajectory_format")).startswith("mini-swe-agent")


def read(records: list[Record], format_name: str | None) -> Log:
    (trajectory,) = records
    sent = [
        replace(record, value={key: value for key, value in record.as_shape(dict).items() if key != "extra"})
        for record in trajectory.child("messages").elements()
        if record.get("role") != "exit"
    ]
    format_name = format_name or detect_format(sent)
    model = trajectory.child("info").child("config").child("model").text("model_name")
    return Log(
        "mini-swe-agent trajectory", format_name, [record.as_message(format_name) for record in sent], model=model
    )
