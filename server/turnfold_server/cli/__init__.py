"""The `turnfold` command."""


def main() -> int:
    from turnfold_server.assembly import open_service
    from turnfold_server.lsp import serve

    return serve(open_service)
