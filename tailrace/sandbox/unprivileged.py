"""Servers refuse to run as root, so root runs them as another user."""

import os
import pwd
from pathlib import Path
from typing import Any


class Unprivileged:
    def __init__(self, name_for_root: str = "nobody") -> None:
        is_root = os.geteuid() == 0
        self._user = pwd.getpwnam(name_for_root) if is_root else None
        self.run_as: dict[str, Any] = {}
        """Arguments for subprocess."""
        if self._user:
            self.run_as = {"user": self._user.pw_uid, "group": self._user.pw_gid, "extra_groups": []}

    @property
    def name(self) -> str:
        return (self._user or pwd.getpwuid(os.geteuid())).pw_name

    def hand_over(self, *paths: Path) -> None:
        if self._user:
            for path in paths:
                os.chown(path, self._user.pw_uid, self._user.pw_gid)
