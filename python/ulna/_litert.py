"""Where the delegate for LiteRT is."""

from pathlib import Path


def litert_delegate_path() -> str:
    """The library to give to LiteRT's `load_delegate`.

    Raises:
        FileNotFoundError: The package was built without it.
    """
    path = Path(__file__).with_name("libulna_litert.so")
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; build Ulna with ULNA_BUILD_LITERT=ON")
    return str(path)
