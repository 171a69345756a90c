"""For examples that run with the default state folder and tokenizer."""

import os

_FOLDERS = ("HOME", "XDG_DATA_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "TURNFOLD_TOKENIZER_DIR", "TIKTOKEN_CACHE_DIR")


def without_the_users_files(home):
    return os.environ | dict.fromkeys(_FOLDERS, str(home)) | {"PYTHONPATH": "", "PYTHONUTF8": "1"}
