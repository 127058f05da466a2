from collections.abc import Callable, Iterable, Mapping


def distinct_names(
    wanted: Mapping[str, str], taken: Iterable[str], legal: Callable[[str], str], fold: Callable[[str], str]
) -> dict[str, str]:
    """Names that are legal as they stand choose first; one that is taken gets `_2`, `_3` and so on."""
    used = {fold(name) for name in taken}
    assigned = {}
    for owner, name in sorted(wanted.items(), key=lambda item: legal(item[1]) != item[1]):
        base = candidate = legal(name)
        number = 1
        while fold(candidate) in used:
            number += 1
            candidate = f"{base}_{number}"
        used.add(fold(candidate))
        assigned[owner] = candidate
    return assigned
