"""Installs a plug-in reader for the length of a test."""

import sys
from contextlib import contextmanager

import pytest

from microcosm_core.evidence.readers.plugins import plugin_readers


@contextmanager
def installed_reader(site, name, target, source):
    """Makes the folder `site` hold a package whose entry point `name` is `target`, as `module:Class`."""
    module = target.partition(":")[0]
    record = site / "demo-1.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text("Name: demo\nVersion: 1\n")
    (record / "entry_points.txt").write_text(f"[microcosm.readers]\n{name} = {target}\n")
    (site / f"{module}.py").write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        plugin_readers.cache_clear()
        try:
            yield
        finally:
            plugin_readers.cache_clear()
            sys.modules.pop(module, None)
