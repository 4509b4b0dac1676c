from .medium import MEDIUM as MEDIUM
