"""For `gpu.sh`, where jaxtyping isn't installed. Shapes in annotations are only for the reader, so this is enough."""

from typing import Annotated

Bool = Float = Int = Annotated
