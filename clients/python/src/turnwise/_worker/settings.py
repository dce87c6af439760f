"""What a worker was asked to do."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    queue: str
    concurrency: int
    capabilities: list[str]
    lease: float
    shutdown_grace: float
