"""Turnfold's methods, with no transport. Python code can embed it with its own stores and stages."""

from turnfold_engine.base.record import Record
from turnfold_engine.serving import Original
from turnfold_server.service.host import Host
from turnfold_server.service.resources import Resources
from turnfold_server.service.service import Service
from turnfold_server.service.storage import UNSAVED, Change, Conflict, FileStore, RecordStore, Saved

__all__ = [
    "UNSAVED",
    "Change",
    "Conflict",
    "FileStore",
    "Host",
    "Original",
    "Record",
    "RecordStore",
    "Resources",
    "Saved",
    "Service",
]
