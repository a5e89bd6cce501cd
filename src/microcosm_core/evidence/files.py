"""An earlier import path, which plug-in readers may use. New readers import from `microcosm_core.readers`."""

from microcosm_core.evidence.io.files import Digest, InputFile, InputManifest

Ledger = InputManifest

__all__ = ["Digest", "InputFile", "Ledger"]
