"""One vault's store, settings, plugins and index, which every operation starts from."""

import os
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from vault_tools.checks.policy import Policy
from vault_tools.core.clock import Clock, system_clock
from vault_tools.core.errors import SettingsError, VaultError, os_reason
from vault_tools.core.paths import SETTINGS_FILE, is_note, typed_glob
from vault_tools.documents.doctype import Catalog
from vault_tools.index.index import Index
from vault_tools.index.lookup import Address, locate
from vault_tools.index.snapshot import Snapshot
from vault_tools.index.workers import Progress
from vault_tools.storage.files import digest_of, read_bytes
from vault_tools.storage.store import Store
from vault_tools.vault.discovery import default_root
from vault_tools.vault.exemptions import APP_SETTINGS, TEMPLATE_SETTINGS, exemption_test
from vault_tools.vault.health_note import is_health_report
from vault_tools.vault.registry import Registry, installed_plugins
from vault_tools.vault.scope import Scope
from vault_tools.vault.settings import Settings, parse_settings

CONFIGURATION_FILES = (SETTINGS_FILE, APP_SETTINGS, TEMPLATE_SETTINGS)


class Workspace:
    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        clock: Clock = system_clock,
        use_cache: bool = True,
        scope: Scope | None = None,
        progress: Progress | None = None,
        on_bad_settings: Callable[[SettingsError], None] | None = None,
    ) -> None:
        """With `on_bad_settings`, the last good settings stay in force after a bad edit."""
        self.store = Store(default_root() if path is None else path, self._guard if scope else None)
        self.root: Path = self.store.root
        self.clock = clock
        self.scope = scope
        self.use_cache = use_cache
        self._progress = progress
        self._on_bad_settings = on_bad_settings
        self._configured: tuple[list[bytes], Settings, Policy] | None = None

    def __fspath__(self) -> str:
        return str(self.root)

    @property
    def plugins(self) -> Registry:
        return installed_plugins()

    @property
    def settings(self) -> Settings:
        """As the file is now."""
        return self._configuration()[1]

    @property
    def policy(self) -> Policy:
        return self._configuration()[2]

    @cached_property
    def _index(self) -> Index:
        return Index(self.root, use_cache=self.use_cache)

    def require_folder(self) -> None:
        if not os.path.isdir(self.root):
            raise VaultError(
                f"there is no vault at {self.root}; name an existing folder, "
                "or make one with `vault-tools init`"
            )

    def snapshot(self) -> Snapshot:
        """The whole vault as it is now, whatever the scope."""
        self.require_folder()
        return self._index.refresh(self.policy.catalog.view, self._progress)

    def shown_snapshot(self) -> Snapshot:
        """What a scope hides does not exist here, so no message or hint can draw on it."""
        snapshot = self.snapshot()
        return (
            snapshot.restricted(lambda path: self.shows(snapshot, path)) if self.scope else snapshot
        )

    def shows(self, snapshot: Snapshot, path: str) -> bool:
        """Whether results may mention this file."""
        if self.scope is None:
            return True
        if not self.scope.shows(path) or path in snapshot.outside or self._names_others(path):
            return False
        # A symlink can give another user's note a second name.
        try:
            return not os.path.islink(f"{self.root}/{path}") or bool(self.store.real_path(path))
        except VaultError:
            return False

    def files(self, glob: str = "**") -> list[str]:
        """The paths that fit a glob, in which `*` stays in one folder and `**` does not."""
        snapshot, fits = self.snapshot(), typed_glob(glob)
        return [path for path in snapshot.files if fits(path) and self.shows(snapshot, path)]

    def locate(self, snapshot: Snapshot, address: str | os.PathLike[str]) -> Address:
        return locate(snapshot, address, lambda path: self.shows(snapshot, path))

    def _guard(self, path: str, writing: bool) -> None:
        assert self.scope is not None
        self.scope.guard(path, writing)
        if self._names_others(path):
            raise VaultError("that note is out of bounds: it reports on every user's notes")

    def _names_others(self, path: str) -> bool:
        for_one_user = self.scope is not None and self.scope.user is not None
        return for_one_user and is_note(path) and is_health_report(f"{self.root}/{path}")

    def _configuration(self) -> tuple[list[bytes], Settings, Policy]:
        last = self._configured
        try:
            sources = [self._read_configuration(name) for name in CONFIGURATION_FILES]
            if last and last[0] == sources:
                return last
            settings = parse_settings(sources[0], self.plugins)
        except SettingsError as error:
            if last is None or self._on_bad_settings is None:
                raise
            self._on_bad_settings(error)
            return last
        self._configured = sources, settings, _policy(settings, self.plugins, sources)
        return self._configured

    def _read_configuration(self, name: str) -> bytes:
        try:
            return read_bytes(self.root / name)
        except (FileNotFoundError, NotADirectoryError):
            return b""
        except OSError as error:
            raise SettingsError(f"cannot read {name}: {os_reason(error)}") from error


def _policy(settings: Settings, plugins: Registry, sources: list[bytes]) -> Policy:
    # Addresses of functions differ from run to run, and say nothing about behaviour.
    identity = re.sub(r" at 0x\w+", "", ascii((sources, plugins.plugins)))
    return Policy(
        rules=plugins.rules,
        severities=settings.severity,
        catalog=Catalog((*settings.types, *plugins.doc_types.values())),
        directives=plugins.directives,
        is_exempt=exemption_test(settings.ignore, *sources[1:]),
        fingerprint=digest_of(identity.encode()),
    )
