from .errors import Error as Error
from .errors import InputError as InputError
from .keys import Key as Key
