"""The server's own loggers. They are never given conversation text, and mask any credential that slips in."""

import logging

from turnfold_engine.base.credentials import mask


def logger_for(module: str) -> logging.Logger:
    logger = logging.getLogger(module)
    logger.addFilter(_masked)
    return logger


def _masked(record: logging.LogRecord) -> bool:
    record.msg, record.args = mask(record.getMessage()), ()
    return True
