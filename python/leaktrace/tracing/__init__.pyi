from .codebook import Codebook as Codebook
from .presence import mark_presence as mark_presence
