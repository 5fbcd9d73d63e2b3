"""How a head is trained. Importing this needs no ONNX Runtime."""

from pydantic import Field, PositiveFloat, PositiveInt

from toolkeep.config import Config


class TaggerSettings(Config):
    effort: PositiveFloat = 1.0
    """Multiplies the number of steps, which grows with the square root of a tool's examples."""
    members: PositiveInt = 2
    """Networks that learn from all the examples, and whose scores are averaged."""
    width: PositiveInt = 96
    learning_rate: PositiveFloat = 3e-3
    batch_size: PositiveInt = 16
    folds: int = Field(default=5, ge=2)
    """Smaller networks that each leave a part of the examples out, so that every example can be a test."""

    def steps(self, examples: int) -> int:
        return max(1, round(self.effort * max(60, 24 * examples**0.5, examples)))
