"""Fills in, from the config file, the flags that a command was not given."""

import argparse
from collections.abc import Sequence

from turnfold_protocol.errors import InvalidFieldError, TurnfoldError
from turnfold_server.cli.arguments import FLAGS, UsageError
from turnfold_server.config import Config, ConfigError, load_config


def configure(args: argparse.Namespace, host: str | None) -> None:
    """Sets `args.config`, from which `pruning_params` takes the rest."""
    args.config = config = load_config(host)
    settings = {"tokenizer": "auto"} | config.options | config.host_options
    if getattr(args, "state_dir", None):  # or `gc` on a folder could delete from a database
        settings["store"] = "sqlite"
    for name, value in settings.items():
        if getattr(args, name, "has no such flag") is None:
            setattr(args, name, value)


def blamed(error: InvalidFieldError, config: Config | None, argv: Sequence[str] = ()) -> TurnfoldError:
    """The service's refusal of a field, as a fault of the flag or the key that set it."""
    from turnfold_server.config.keys import KEYS

    path = error.path.partition("[")[0]
    flag = FLAGS.get(path)
    if config and not any(word.partition("=")[0] == flag for word in argv):
        field = path.removeprefix("initializationOptions.").partition(".")[0]
        for name, source in config.sources.items():
            if KEYS[name].wire_name == field:
                if source.startswith("TURNFOLD_"):
                    return TurnfoldError(error.code, f"{source}: {error.problem}")
                return ConfigError(config.path, f"{name}: {error.problem}")
    return UsageError(f"{flag}: {error.problem}") if flag else error
