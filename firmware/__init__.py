"""What runs on a target, and building it."""

from .board import BOARDS, DEFAULT_BOARD, Board, get_board
from .building import build
from .catalogue import VARIANTS, get_variant
from .compile import BAUD, compile_image
from .image import Image
from .variant import Variant

__all__ = [
    "BAUD",
    "BOARDS",
    "DEFAULT_BOARD",
    "VARIANTS",
    "Board",
    "Image",
    "Variant",
    "build",
    "compile_image",
    "get_board",
    "get_variant",
]
