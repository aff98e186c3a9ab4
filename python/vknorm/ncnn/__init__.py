"""ncnn's own Python module, in which `Net.load_param` is vknorm's."""

from . import ncnn
from .ncnn import *  # noqa: F403

__version__ = ncnn.__version__
