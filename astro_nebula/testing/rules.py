"""Apply a contract's rules to a backend, and report all that it breaks."""

from collections.abc import Callable, Mapping
from typing import Any


class ContractError(AssertionError):
    """A backend breaks its contract. The message lists each rule that it breaks."""


def enforce(backend: Any, rules: Mapping[str, Callable[[Any], None]]) -> None:
    """Apply each rule, whose key says in what situation it puts the backend."""
    failures, cause = [], None
    for situation, rule in rules.items():
        try:
            rule(backend)
        except ContractError as error:
            failures.append(str(error))
        except Exception as error:
            failures.append(f"It raised {error!r} {situation}.")
            cause = cause or error
    if failures:
        listed = "".join(f"\n- {failure}" for failure in failures)
        raise ContractError(f"{type(backend).__name__} breaks the contract:{listed}") from cause


def require(holds: Any, rule: str) -> None:
    """Fail the rule that is being applied, in the words of `rule`, unless `holds` is true."""
    if not holds:
        raise ContractError(rule)
