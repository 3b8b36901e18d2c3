"""The error that commands print as one line."""


class UserError(ValueError):
    """Bad input or a missing part. The message names the file, the cause and any known cure."""


def require_fraction(name: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise UserError(f'{name} must lie between 0 and 1, got {value}')
    return float(value)


def require_count(name: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise UserError(f'{name} must be a whole number from {least} to {most}, got {value}')
    return value
