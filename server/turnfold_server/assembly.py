"""Puts a service together from the built-in stores and tokenizers."""

import logging

from turnfold_engine.base.models import check_rules
from turnfold_protocol.lifecycle import InitializationOptions
from turnfold_server.service import Host, Resources, Service
from turnfold_server.stores.files import Folders
from turnfold_server.stores.layout import resolve_state_dir
from turnfold_server.stores.records import SqliteRecords
from turnfold_server.tokenizers import open_counter


def open_service(options: InitializationOptions, host: Host) -> Service:
    logging.getLogger("pypdf").setLevel(logging.CRITICAL + 1)  # its warnings would quote a damaged file
    check_rules(options.models)
    state_dir = resolve_state_dir(options.state_dir)
    counter = open_counter(options.tokenizer)
    return Service(Resources(SqliteRecords(state_dir), Folders(state_dir), counter, host, models=options.models))
