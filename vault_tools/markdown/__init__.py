"""Text to `Note`, splices and escaping. Pure, and the only importer of the parsers."""


def parser_version() -> str:
    import pyromark

    return pyromark.__version__
