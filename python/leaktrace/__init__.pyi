from .errors import Error as Error
from .errors import InputError as InputError
from .keys import Key as Key
from . import tracing as tracing
from .tracing.codebook import Codebook as Codebook
from .vault import Recipient as Recipient
from .vault import Vault as Vault
from .vault import VaultError as VaultError
