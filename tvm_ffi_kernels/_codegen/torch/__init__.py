"""What a source that was written for torch.utils.cpp_extension needs generated."""

from .definitions import definitions_in, entry_code
from .headers import implied_headers

__all__ = ["definitions_in", "entry_code", "implied_headers"]
