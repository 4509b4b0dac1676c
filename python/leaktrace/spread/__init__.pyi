from .additive import antipodal as antipodal
from .additive import embed as embed
from .additive import read as read
from .carriers import Carriers as Carriers
from .carriers import DenseCarriers as DenseCarriers
