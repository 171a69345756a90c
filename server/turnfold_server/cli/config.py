"""`turnfold config`."""

import argparse
from contextlib import closing
from typing import Any

import msgspec
from msgspec import inspect

from turnfold_protocol.compact import ProcessParams
from turnfold_protocol.errors import InvalidFieldError
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.cli.configured import blamed
from turnfold_server.cli.terminal import one_line, print_json, without_passwords
from turnfold_server.config import HOSTS, Config, load_config
from turnfold_server.config.keys import KEYS, Key

_TRIAL_WINDOW = 1_000_000
# The protocol describes these for a program that knows their types, and calls a server.
_ABOUT = {
    "conventions": 'What your own tools do, as in conventions.open_doc = {kind = "read", target = "id"}.',
    "bypass_summaries": "Keep all that you and the model wrote. Default: true in pi, Oh My Pi and OpenCode alone.",
    "state_dir": "The folder for stored conversations. Default: in your data folder.",
    "store": "A `postgresql://` URL, or `sqlite` (default) for `state_dir`. `TURNFOLD_STORE` wins over it.",
    "namespace": "Keeps tenants or applications apart in one store. `TURNFOLD_NAMESPACE` wins over it.",
    "models": 'Rules for a model that Turnfold does not know, as in [{pattern = "my-model", bound = true}].',
    "retention": 'Deletes conversations, as in {max_age = "30d", max_size = "2GB"}. By default, none is deleted.',
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The file is TOML. TURNFOLD_CONFIG names another. A flag, or a plugin's own option, wins over it."
    parser.add_argument("host", metavar="HOST", nargs="?", choices=HOSTS, help=f"as seen by {', '.join(HOSTS)}")
    parser.add_argument("--json", action="store_true", help="print JSON, for a program")
    parser.add_argument("--for-plugin", action="store_true", help=argparse.SUPPRESS)


def run(args: argparse.Namespace) -> int:
    if args.for_plugin:  # The options of an adapter, passwords included.
        config = load_config(args.host)
        print_json({**config.on_wire("params"), **config.on_wire("host_options"), "client": config.on_wire("options")})
        return 0
    config = checked_config(args.host)
    settings = {name: _setting(key, config) for name, key in KEYS.items()}
    if args.json:
        print_json({"path": str(config.path), "exists": config.path.exists(), "settings": settings})
        return 0
    print(one_line(f"# {config.path}{'' if config.path.exists() else ' does not exist yet'}"))
    for name, setting in settings.items():
        print(f"\n# {setting['about']}\n" if setting["about"] else "\n", end="")
        print(one_line(_line(name, setting["value"], setting["source"])))
    for host in () if args.host else HOSTS:
        own = load_config(host)
        if names := [name for name, source in own.sources.items() if source == f"[{host}]"]:
            print(f"\n[{host}]")
            for name in names:
                print(one_line(_line(name, _setting(KEYS[name], own)["value"], "file")))
    return 0


def checked_config(host: str | None = None) -> Config:
    """Also has the service try the settings of each host, which finds values that are wrong only together."""
    configs = {each: load_config(each) for each in (None, *HOSTS)}
    for each, config in configs.items():
        if config.sources and (each is None or f"[{each}]" in config.sources.values()):
            try:
                _try(config)
            except InvalidFieldError as error:
                raise blamed(error, config) from None
    return configs[host]


def _try(config: Config) -> None:
    """A preview in an empty folder, so that no store is reached."""
    from tempfile import TemporaryDirectory

    from turnfold_server.assembly import open_store, run_service

    options = InitializationOptions(**config.options)
    params = ProcessParams(
        session_key="trial", format="turns", messages=[], context_limit=_TRIAL_WINDOW, **config.params
    )
    with closing(open_store(options)), TemporaryDirectory() as folder:
        run_service(
            lambda service: service.plan(params), msgspec.structs.replace(options, store=None, state_dir=folder)
        )


def _setting(key: Key, config: Config) -> dict[str, Any]:
    value = _plain(getattr(config, key.group).get(key.name, key.default))
    described = inspect.type_info(key.type)
    about = (described.extra_json_schema or {}).get("description") if isinstance(described, inspect.Metadata) else None
    return {
        "value": without_passwords(value) if isinstance(value, str) else value,
        "source": config.sources.get(key.name, "default"),
        "about": _ABOUT.get(key.name, about or ""),
    }


def _plain(value: Any) -> Any:
    """As the file would have it: in snake_case, and without the fields that are at their default."""
    if isinstance(value, msgspec.Struct):
        fields = msgspec.structs.fields(value)
        value = {each.name: getattr(value, each.name) for each in fields if getattr(value, each.name) != each.default}
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, tuple | list) else value


def _line(name: str, value: Any, source: str) -> str:
    if source != "default":
        return f"{name} = {_toml(value)}  # from {'the file' if source == 'file' else source}"
    return f"# {name} is not set" if value is None else f"# {name} = {_toml(value)}  (default)"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return msgspec.json.encode(value).decode()
