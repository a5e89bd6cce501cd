"""The schema of `[labels]` in `gate.toml`."""

from typing import Annotated

from pydantic import Field

from microcosm_core.evidence.io.parsing import Settings

_USUAL_SAMPLE = 100
_Text = Annotated[str, Field(min_length=1)]


class LabelSettings(Settings):
    """`[labels]`: the file of labels, and the sample on which the judge is checked."""

    file: Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]
    sample: Annotated[int, Field(ge=0, le=1_000_000)] | None = None
    check: list[_Text] | None = None
    questions: dict[_Text, _Text] = Field(default={})

    @property
    def sample_size(self) -> int:
        """Nothing is drawn unless `sample` or `check` asks for it."""
        if self.sample is not None:
            return self.sample
        return _USUAL_SAMPLE if self.check else 0
