"""An HTTP proxy on loopback that prunes a program's requests to its provider. Start at `proxy.py`.

It is a host like any other: it runs `turnfold serve` through the Python client, and decides nothing about pruning.
"""
