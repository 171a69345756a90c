"""The binding: a service, spoken to as a language server on stdio."""

from turnfold_server.lsp.server import OpenService, Service
from turnfold_server.lsp.stdio import serve

__all__ = ["OpenService", "Service", "serve"]
