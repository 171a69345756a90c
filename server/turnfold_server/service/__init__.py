"""Load, replay or plan, resolve jobs, commit. Python code can embed it with its own stores, counter and stages."""

from turnfold_server.service.host import Host
from turnfold_server.service.resources import Resources
from turnfold_server.service.service import Service
from turnfold_server.service.storage import FileStore, RecordStore

__all__ = ["FileStore", "Host", "RecordStore", "Resources", "Service"]
