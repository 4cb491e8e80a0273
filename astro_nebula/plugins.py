"""Find backends through entry points, and import only the one that is asked for."""

import inspect
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from typing import Any

from astro_nebula.exceptions import BackendError, InputError

CLASSIFIERS = "astro_nebula.classifiers"
DETECTORS = "astro_nebula.detectors"


@cache  # Scanning the installed packages takes longer than searching a cut-out.
def _registered(group: str) -> EntryPoints:
    return entry_points(group=group)


def backend_names(group: str) -> list[str]:
    """Return the names registered in an entry-point group, without importing any."""
    return sorted(_registered(group).names)


def load_backend(group: str, name: str) -> Any:
    """Import and return the class registered as `name` in an entry-point group."""
    entries = {entry.value: entry for entry in _registered(group).select(name=name)}
    if not entries:
        raise BackendError(
            f"Unknown backend {name!r}. Choose from: {', '.join(backend_names(group))}."
        )
    if len(entries) > 1:
        raise BackendError(
            f"Several packages register the backend {name!r}: {', '.join(entries)}. Uninstall one."
        )
    [entry] = entries.values()
    try:
        return entry.load()
    except Exception as error:
        raise BackendError(
            f"The backend {name!r} ({entry.value}) failed to load: {error!r}. "
            "Reinstall its package, or choose another backend."
        ) from error


def create_backend(group: str, name: str, **options: Any) -> Any:
    """Return an instance of a registered backend, refusing options that it does not take."""
    backend = load_backend(group, name)
    signature = inspect.signature(backend)
    try:
        signature.bind(**options)
    except TypeError as error:
        accepted = ", ".join(signature.parameters) or "none"
        raise InputError(f"The backend {name!r} {error}. Its options: {accepted}.") from error
    return backend(**options)


def resolve_backend(group: str, protocol: type, backend: Any, options: dict[str, Any]) -> Any:
    """Return an instance of `protocol`, given one or the name that it is registered as."""
    name = backend_name(backend)
    if isinstance(backend, str):
        backend = create_backend(group, backend, **options)
    elif options:
        raise InputError(
            f"The backend is already built, so it cannot take {', '.join(options)}. "
            "Pass its name as the backend, or give those options to its constructor."
        )
    if isinstance(backend, type) or not isinstance(backend, protocol):
        methods = [member for member in vars(protocol) if not member.startswith("_")]
        raise BackendError(
            f"The backend {name!r} is not an instance of a {protocol.__name__}. Give a backend's "
            f"name, or an object with {', '.join([*inspect.get_annotations(protocol), *methods])}."
        )
    return backend


def backend_name(backend: Any) -> str:
    """Return what messages and results call a backend that was given by name or as an object."""
    if isinstance(backend, str):
        return backend
    return (backend if isinstance(backend, type) else type(backend)).__name__
